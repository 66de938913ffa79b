"""Tell what the person typed from the machine text that hosts put in the user's role."""

import re
from collections.abc import Iterator
from typing import Any

from hermes_mcp.events.known import find_tool_kind
from hermes_mcp.model.conversation import Call, Passage, make_passage
from hermes_mcp.text.json_text import decode_json

_MACHINE_TAG = re.compile(
    r"<(system[-_](?:reminder|message|warning|notification)|environment_(?:details|context)|user_instructions"
    r"|(?:local-)?command-(?:name|message|stdout|stderr|caveat)|bash-(?:input|stdout|stderr)|user_shell_command"
    r"|ide_\w{1,80}|[\w-]{1,80}[-_]notification|[\w-]{1,80}-hook|hook_\w{1,80}|turn_aborted|uploaded_files"
    r"|teammate-message|skill|user_action|explicit_instructions|file_content|folder_content|goal_context)"
    r"(?:\s[^<>\n]*+)?>"
)
_CLOSING_TAG = re.compile(r"</([\w-]++)>")
_WRAPPERS = ("task", "feedback", "answer", "user_message", "user_query", "latest_request")
_COMMAND_NAME = re.compile(r"<command-name>([^<]*+)</command-name>")
_MACHINE_OPENING = re.compile(
    r"\[TASK RESUMPTION\]|\[ERROR\] You did not use a tool|\[Image: "
    r"|\[IMPORTANT: (?:Background process|MCP servers|Watch patterns)"
    r"|\[(?:ASYNC DELEGATION|Cron delivery|cron:)"
    r"|\[Your active task list|\[Continuing toward your standing goal|Read HEARTBEAT\.md if it exists"
    r"|Caveat: The messages below|# AGENTS\.md instructions|# task_progress|# TODO LIST UPDATE"
    r"|The user has provided feedback on the results|Base directory for this skill:|Stop hook feedback:"
    r"|Your command ran successfully and did not produce any output"
    r"|Message from peer agent |Warning: apply_patch was requested|</?image(?: name=[^>]*)?>$"
)
_NOTICES = re.compile(
    r"\A(?:\[(?:Request interrupted|(?i:system(?: note)?):|Note: model was)"
    r"(?:[^\[\]]++|\[[^\[\]]*+\])*+\]\s*+)++"
)
"""What hosts put in brackets, alone or before the person's words."""
_HOST_SUMMARY = re.compile(
    r"This session is being continued from a previous conversation|Another language model started to solve"
    r"|The conversation history before this point was compacted|\[CONTEXT (?:COMPACTION|SUMMARY)"
    r"|Here is a summary of the conversation to date"
)
_OUR_SUMMARY = re.compile(r"\s*+<context_summary[ >]")
_OUR_SUMMARY_END = "</context_summary>"
_CODEX_REQUEST = "## My request for Codex:"

_REFUSAL_WITH_REASON = re.compile(
    r"(?:The user doesn't want to proceed with this tool use\..{0,300}?"
    r"(?:reason for the rejection|the user said)"
    r"|User rejected the tool call for `[^`\n]{1,200}` with reason):\s*(.+)",
    re.DOTALL,
)
_CLINES_TOOLS = ("ask_followup_question", "attempt_completion", "plan_mode_respond")
_ANSWERS = re.compile(
    r"(?:User has answered your questions|Your questions have been answered): "
    r"(.+?)\.?(?: You can now continue|\Z)",
    re.DOTALL,
)
_ANSWER_KEYS = ("answers", "answer", "user_response", "response", "user_input")
_NO_ANSWER = re.compile(
    r"\W*(?:(?:tool_use_)?error\b|aborted|cancel+ed\b|timed out|no (?:answer|response)"
    r"|\w+ is (?:un|not )available"
    r"|(?:the )?user (?:did not|didn't|doesn't want|dismissed|declined|cancel))",
    re.IGNORECASE,
)
_QUESTION_CHARS = 200


def read_user_text(text: str, *, is_machine: bool = False) -> list[Passage]:
    """Read one text in the user's role. It is two passages where a caller joined a message to our summary."""
    if _OUR_SUMMARY.match(text) and _OUR_SUMMARY_END in text:
        summary, closing, rest = text.strip().partition(_OUR_SUMMARY_END)
        passages = [make_passage("summary", summary + closing)]
        return passages + (_read_plain_text(rest.lstrip(), is_machine) if rest else [])
    return _read_plain_text(text, is_machine)


def _read_plain_text(text: str, is_machine: bool) -> list[Passage]:
    if _HOST_SUMMARY.match(text.lstrip()):
        return [make_passage("summary", text)]
    typed = "" if is_machine else _find_typed_in_message(text)
    return [make_passage("user" if typed else "host", text, typed=typed)]


def _find_typed_in_message(text: str) -> str:
    text = text.strip()
    if text.startswith("<command-") and (name := _COMMAND_NAME.search(text)):
        arguments = _find_enclosed(text[name.end() :], "command-args")
        if arguments is not None:
            return f"{name[1]} {arguments}".strip() if arguments.strip() else ""
    if _NOTICES.sub("", text).startswith(("<task-notification>", "<local-command-")):
        return ""
    rest = _NOTICES.sub("", _strip_machine_blocks(text).strip())
    if _MACHINE_OPENING.match(rest) or text.startswith("[SYSTEM:"):
        return _find_wrapped_words(rest) if rest.startswith("[TASK RESUMPTION]") else ""
    if any(rest.startswith(f"<{tag}>") and rest.endswith(f"</{tag}>") for tag in _WRAPPERS):
        return _find_wrapped_words(rest)
    return rest.partition(_CODEX_REQUEST)[2].strip() or rest if rest.startswith("# ") else rest


def find_typed_in_result(text: str, call: Call | None, *, flagged: bool) -> str:
    """Find the person's words that a host relays as a result. Only a refusal or a question tool has any."""
    if flagged and (refusal := _REFUSAL_WITH_REASON.match(text)):
        return _strip_machine_blocks(refusal[1]).strip()
    if call is None or flagged or "__" in call.tool:  # a server's tool may have any name
        return ""
    if call.tool in _CLINES_TOOLS:
        return _find_wrapped_words(text)
    if find_tool_kind(call.tool) != "question":
        return ""
    if answer := _ANSWERS.match(text):
        return answer[1].strip()
    return ", ".join(f'"{question}"="{answer}"' for question, answer in _pair_answers(text, call))


def _pair_answers(text: str, call: Call) -> Iterator[tuple[str, str]]:
    """Pair each answer to a question tool with its question, without which a short one says nothing."""
    record = decode_json(text, {}) if text.startswith("{") else {"answer": text}
    asked = {
        key.removesuffix("question"): value for key, value in call.fields.items() if key.endswith("question")
    }
    by_id = {call.fields.get(f"{prefix}id"): question for prefix, question in asked.items()}
    in_order = list(asked.values()) or [next(iter(call.fields.values()), "")]
    answers: Any = next((record[key] for key in _ANSWER_KEYS if key in record), {})
    for position, (name, answer) in enumerate(
        answers.items() if isinstance(answers, dict) else [("", answers)]
    ):
        words = "; ".join(_list_texts(answer))
        if words and not _NO_ANSWER.match(words):
            question = by_id.get(name) or in_order[min(position, len(in_order) - 1)]
            yield question[:_QUESTION_CHARS], words.encode(errors="replace").decode()


def _list_texts(answer: Any) -> list[str]:
    answer = answer.get("answers") if isinstance(answer, dict) else answer
    texts = answer if isinstance(answer, list) else [answer]
    return [
        text.removeprefix("user_note:").strip() for text in texts if isinstance(text, str) and text.strip()
    ]


def _find_wrapped_words(text: str) -> str:
    """Find what the first of the tags that hosts put around the person's words encloses."""
    tags = sorted(_WRAPPERS, key=lambda tag: text.find(f"<{tag}>"))
    return next((words.strip() for tag in tags if (words := _find_enclosed(text, tag)) is not None), "")


def _find_enclosed(text: str, tag: str) -> str | None:
    """Find the text from a tag's first opening to its last closing."""
    enclosed, closing, _ = text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")
    return enclosed if closing else None


def _strip_machine_blocks(text: str) -> str:
    kept, position = [], 0
    last_closings = {closing[1]: closing.start() for closing in _CLOSING_TAG.finditer(text)}
    for tag in _MACHINE_TAG.finditer(text) if last_closings else ():
        # A tag that is never closed is one that the person is only mentioning.
        if tag.start() >= position and last_closings.get(tag[1], -1) >= tag.end():
            closing = f"</{tag[1]}>"
            kept.append(text[position : tag.start()])
            position = text.index(closing, tag.end()) + len(closing)
    return "".join([*kept, text[position:]])
