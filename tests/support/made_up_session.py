"""A small coding session and questions on it, for the benchmarks of the narrative."""

import json

REQUEST = "Make the importer skip **blank rows** in `load_rows`."
NAME = "talk#1"


def make_messages(steps=20):
    messages = [{"role": "system", "content": "You are Zebulon."}, {"role": "user", "content": REQUEST}]
    for number in range(steps):
        arguments = json.dumps({"file_path": f"/app/part{number}.py", "content": f"LIMIT_{number} = 1\n"})
        call = {"id": f"c{number}", "type": "function", "function": {"name": "Write", "arguments": arguments}}
        output = "".join(f"line {line} of part {number} is fine\n" for line in range(120))
        messages += [
            {"role": "assistant", "content": f"Next I will write part {number}.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": output},
        ]
    return [*messages, {"role": "assistant", "content": "All the parts are written."}]


def write_folder(parent):
    folder = parent / "conversations"
    folder.mkdir()
    (folder / "talk.json").write_text(json.dumps(make_messages()))
    return folder


def question(text, kind="intent", message=1, evidence=("blank rows",), conversation=NAME):
    return {
        "conversation": conversation,
        "type": kind,
        "message": message,
        "question": text,
        "answer": f"Reference for {text}",
        "evidence": list(evidence),
    }


def write_questions(parent, *questions):
    path = parent / "questions.json"
    path.write_text(json.dumps(questions))
    return path
