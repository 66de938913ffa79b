"""Tell what the person typed from the machine text that hosts put in the user's role."""

import re

from hermes_mcp.model.conversation import Call, Passage, make_passage

_MACHINE_TAG = re.compile(
    r"<(system[-_](?:reminder|message|warning|notification)|environment_(?:details|context)|user_instructions"
    r"|(?:local-)?command-(?:name|message|stdout|stderr|caveat)|bash-(?:input|stdout|stderr)|user_shell_command"
    r"|ide_\w+|[\w-]+[-_]notification|[\w-]+-hook|hook_\w+|turn_aborted|uploaded_files|teammate-message"
    r"|skill|user_action|explicit_instructions|file_content|folder_content|goal_context)(?:\s[^<>\n]*)?>"
)
_WRAPPED_WORDS = re.compile(r"<(task|feedback|answer|user_message|user_query)>(.*)</\1>", re.DOTALL)
_COMMAND = re.compile(r"<command-name>([^<]*)</command-name>.*?<command-args>(.*)</command-args>", re.DOTALL)
_MACHINE_OPENING = re.compile(
    r"\[TASK RESUMPTION\]|\[ERROR\] You did not use a tool|\[SYSTEM:|\[Image: "
    r"|Caveat: The messages below|# AGENTS\.md instructions|# task_progress|# TODO LIST UPDATE"
    r"|The user has provided feedback on the results|Base directory for this skill:|Stop hook feedback:"
    r"|Message from peer agent |Warning: apply_patch was requested|</?image(?: name=[^>]*)?>$"
)
_INTERRUPTION = re.compile(r"\A(?:\[Request interrupted[^\]\n]*\]\s*)+")
_HOST_SUMMARY = re.compile(
    r"This session is being continued from a previous conversation|Another language model started to solve"
    r"|The conversation history before this point was compacted|\[CONTEXT (?:COMPACTION|SUMMARY)"
    r"|Here is a summary of the conversation to date"
)
_OUR_SUMMARY = re.compile(r"\s*<context_summary[ >].*?</context_summary>", re.DOTALL)
_CODEX_REQUEST = "## My request for Codex:"

_REFUSAL_WITH_REASON = re.compile(
    r"The user doesn't want to proceed with this tool use\..{0,300}?"
    r"(?:reason for the rejection|the user said):\s*(.+)",
    re.DOTALL,
)
_ASKING_TOOL = re.compile(
    r"ask_?user_?question|ask_followup_question|attempt_completion|plan_mode_respond", re.I
)
_ANSWERS = re.compile(r"User has answered your questions: (.+?)\.? You can now continue", re.DOTALL)


def read_user_text(text: str, *, is_machine: bool = False) -> list[Passage]:
    """Read one text in the user's role. It is two passages where a caller joined a message to our summary."""
    if ours := _OUR_SUMMARY.match(text):
        summary, rest = ours[0].strip(), text[ours.end() :].strip()
        passages = [make_passage("summary", summary)]
        return passages + (_read_plain_text(rest, is_machine) if rest else [])
    return _read_plain_text(text, is_machine)


def _read_plain_text(text: str, is_machine: bool) -> list[Passage]:
    if _HOST_SUMMARY.match(text.lstrip()):
        return [make_passage("summary", text)]
    typed = "" if is_machine else _find_typed_in_message(text)
    return [make_passage("user" if typed else "host", text, typed=typed)]


def _find_typed_in_message(text: str) -> str:
    text = text.strip()
    if text.startswith("<command-") and (command := _COMMAND.search(text)):
        return f"{command[1]} {command[2]}".strip() if command[2].strip() else ""
    if text.startswith(("<task-notification>", "<local-command-")):
        return ""
    rest = _INTERRUPTION.sub("", _strip_machine_blocks(text).strip())
    if _MACHINE_OPENING.match(rest):
        resumed = _WRAPPED_WORDS.search(rest) if rest.startswith("[TASK RESUMPTION]") else None
        return resumed[2].strip() if resumed else ""
    if wrapped := _WRAPPED_WORDS.fullmatch(rest):
        return wrapped[2].strip()
    return rest.partition(_CODEX_REQUEST)[2].strip() or rest if rest.startswith("# ") else rest


def find_typed_in_result(text: str, call: Call | None, *, flagged: bool) -> str:
    """Find the person's words that a host relays as a result. Only the host can write these two forms."""
    if flagged and (refusal := _REFUSAL_WITH_REASON.match(text)):
        return _strip_machine_blocks(refusal[1]).strip()
    if call and _ASKING_TOOL.fullmatch(call.tool):
        answer = _ANSWERS.match(text) or _WRAPPED_WORDS.search(text)
        return answer.groups()[-1].strip() if answer else ""
    return ""


def _strip_machine_blocks(text: str) -> str:
    kept, position = [], 0
    unclosed: set[str] = set()
    for tag in _MACHINE_TAG.finditer(text):
        if tag.start() < position or tag[1] in unclosed:
            continue
        closing = f"</{tag[1]}>"
        end = text.find(closing, tag.end())
        if end < 0:  # the person is only mentioning the tag
            unclosed.add(tag[1])
        else:
            kept.append(text[position : tag.start()])
            position = end + len(closing)
    return "".join([*kept, text[position:]])
