"""What a call does to the agent's to-do list, in any of the shapes that hosts give one."""

import re
from collections.abc import Mapping

from hermes_mcp.events.event import ToolEvent
from hermes_mcp.model.present import Todo, TodoStatus
from hermes_mcp.text.language import fit_line, normalize

_TODO_CHARS, _MOST_TODOS = 240, 60
_TEXT_KEYS = ("content", "step", "title", "subject", "task", "text", "description")
_STATUSES: dict[str, TodoStatus | None] = {
    **dict.fromkeys(("completed", "complete", "done"), "done"),
    **dict.fromkeys(("cancelled", "deleted")),
    "in_progress": "in_progress",
    "blocked": "blocked",
}
_CHECKBOX = re.compile(r"^[ \t+]*+(?:[-*] )?\[([ xX-])\] (.+)$", re.MULTILINE)
_Entries = dict[str, tuple[str, TodoStatus | None]]


def update_todos(todos: Mapping[str, Todo], event: ToolEvent, step: int) -> dict[str, Todo] | None:
    """Return the list after a call, or None if the call says nothing of it."""
    whole = _read_whole_list(event, todos)
    if not (entries := whole or _read_one_task(event, todos)):
        return None
    new = {} if whole and event.call.fields.get("merge") != "true" else dict(todos)
    for key, (text, status) in list(entries.items())[:_MOST_TODOS]:
        if status is None:
            new.pop(key, None)
        elif key in todos and todos[key].status == status:
            new[key] = todos[key]
        else:
            new[key] = Todo(step, fit_line(text, _TODO_CHARS), status)
    return dict(list(new.items())[-_MOST_TODOS:])


def _read_status(status: str) -> TodoStatus | None:
    return _STATUSES.get(re.sub("[ -]", "_", status.lower()), "pending")


def _read_whole_list(event: ToolEvent, todos: Mapping[str, Todo]) -> _Entries:
    found: _Entries = {}
    fields = event.call.fields
    # A key ends with the entry's id, if it has one, by which a call that merges names it.
    by_id = {key.rpartition("#")[2]: key for key in todos if "#" in key and fields.get("merge") == "true"}
    for key, value in fields.items():
        if key.endswith(".status") and event.kind == "todos":
            entry = key.removesuffix("status")
            text = next(filter(None, (fields.get(entry + name) for name in _TEXT_KEYS)), "")
            number = fields.get(f"{entry}id", "")[:40]
            if old := by_id.get(number):
                found[old] = text or todos[old].text, _read_status(value)
            elif text:
                found[normalize(text[:_TODO_CHARS]) + f"#{number}" * bool(number)] = text, _read_status(value)
        elif "progress" in key or "todo" in key:
            found |= _read_checkboxes(value)
    return found


def _read_checkboxes(text: str) -> _Entries:
    """Read a list in Markdown. Unless an entry is marked as begun, the first open one is."""
    boxes = _CHECKBOX.findall(text)
    current = next((entry for wanted in "- " for mark, entry in boxes if mark == wanted), None)
    return {
        normalize(entry[:_TODO_CHARS]): (
            entry,
            "done" if mark in "xX" else "in_progress" if entry == current else "pending",
        )
        for mark, entry in boxes
    }


def _read_one_task(event: ToolEvent, todos: Mapping[str, Todo]) -> _Entries:
    """Read a call that creates one task, or updates one by its number."""
    fields = event.call.fields if event.kind == "todos" else {}
    number = fields.get("taskId") or fields.get("task_id") or fields.get("id")
    if number is None:
        title = fields.get("subject") or fields.get("title")
        created = re.search(r"\d+", event.output.text[:80])
        return {f"#{created[0]}": (title, "pending")} if created and title else {}
    old = todos.get(f"#{number}")
    return {f"#{number}": (old.text, _read_status(fields["status"]))} if old and "status" in fields else {}
