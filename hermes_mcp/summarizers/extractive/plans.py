"""Progress from to-do tools, known by the shape of their arguments, and from checklists kept in files."""

import re
from collections.abc import Iterator

from hermes_mcp.compaction.actions import one_line, path_of
from hermes_mcp.compaction.narrative import Item, Section
from hermes_mcp.compaction.sentences import comparable
from hermes_mcp.conversation import Call
from hermes_mcp.summarizers.extractive.stretch import Exchange, Stretch, file_names

_TEXT_KEYS = ("content", "step", "title", "subject", "task", "text", "description")
_SECTIONS: dict[str, Section | None] = {
    "completed": "done",
    "complete": "done",
    "done": "done",
    "in_progress": "in_progress",
    "blocked": "blocked",
    "pending": "next_steps",
    "not_started": "next_steps",
    "todo": "next_steps",
    "cancelled": None,
}
_WEIGHTS: dict[Section, float] = {"done": 5, "in_progress": 8, "blocked": 8, "next_steps": 7}
_CHECKBOX = re.compile(r"^[ \t+]*[-*] \[([ xX])\] (.+)$", re.MULTILINE)
_NUMBER = re.compile(r"#?(\d+)")
Entries = dict[str, tuple[str, Section | None]]


def read(stretch: Stretch) -> Iterator[Item]:
    plan = {item.topic: item for item in stretch.earlier("plan:") if item.section != "done"}
    stretch.retired |= plan.keys()
    finished = {item.topic for item in stretch.earlier("plan:") if item.section == "done"}
    for exchange in (exchange for exchange in stretch.exchanges if not exchange.failed):
        entries = _whole_list(exchange.call)
        if entries:  # what a new list leaves out is no longer planned
            plan = {topic: item for topic, item in plan.items() if item.section == "done"}
        for topic, (text, section) in (entries or _one_task(exchange, plan)).items():
            old = plan.pop(topic, None)
            if old and old.section == section:
                plan[topic] = old
            elif section and not (section == "done" and topic in finished):
                plan[topic] = Item(section, one_line(text, 240), _WEIGHTS[section], exchange.step, topic)
    yield from plan.values()
    yield from _checklists_in_files(stretch)


def is_planning(call: Call) -> bool:
    return bool(re.search(r"todo|plan|task_?(?:create|update|list|get)", call.tool.lower()))


def _section(status: str) -> Section | None:
    return _SECTIONS.get(re.sub(r"[ -]", "_", status.lower()), "next_steps")


def _whole_list(call: Call) -> Entries:
    found: list[tuple[str, Section | None]] = []
    for key, value in call.fields.items():
        if entry := re.fullmatch(r"(\w+\.\d+\.)status", key):
            text = next(filter(None, (call.fields.get(entry[1] + name) for name in _TEXT_KEYS)), "")
            found += [(text, _section(value))] if text and is_planning(call) else []
        elif re.search("progress|todo", key):
            boxes = _CHECKBOX.findall(value)
            current = next((text for mark, text in boxes if mark == " "), None)
            found += [
                (text, "done" if mark != " " else "in_progress" if text == current else "next_steps")
                for mark, text in boxes
            ]
    return {f"plan:{comparable(text)}": (text, section) for text, section in found}


def _one_task(exchange: Exchange, plan: dict[str, Item]) -> Entries:
    """Some hosts create tasks one by one, and then update them by number."""
    fields = exchange.call.fields
    if not is_planning(exchange.call):
        return {}
    number = fields.get("taskId") or fields.get("task_id") or fields.get("id")
    if number is None:
        created = _NUMBER.search(exchange.result.text[:80]) if exchange.result else None
        title = fields.get("subject") or fields.get("title")
        return {f"plan:#{created[1]}": (title, "next_steps")} if created and title else {}
    old = plan.get(f"plan:#{number}")
    return {old.topic: (old.text, _section(fields["status"]))} if old and "status" in fields else {}


def _checklists_in_files(stretch: Stretch) -> Iterator[Item]:
    """Boxes left empty beside newly ticked ones are work that was passed over."""
    skipped = {item.topic: item for item in stretch.earlier("box:")}
    stretch.retired |= skipped.keys()
    for exchange in stretch.exchanges:
        if not exchange.changed or "[x]" not in exchange.call.text.lower():
            continue
        written = "\n".join(value for key, value in exchange.call.fields.items() if "old" not in key.lower())
        boxes = _CHECKBOX.findall(written)
        name = file_names([path_of(exchange.call) or exchange.changed[0]])
        for mark, text in boxes:
            topic = f"box:{comparable(text)}"
            skipped.pop(topic, None)
            if mark == " ":
                entry = f"Not ticked in {name}: {one_line(text, 160)}"
                skipped[topic] = Item("next_steps", entry, 4.5, exchange.step, topic)
    yield from skipped.values()
