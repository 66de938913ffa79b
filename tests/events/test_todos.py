"""A to-do list is read in any host's shape."""

import pytest

from hermes_mcp.events.todos import update_todos
from tests.events.exchanges import use

FIRST = [
    {"id": "1", "content": "Read", "status": "completed"},
    {"id": "2", "content": "Mend", "status": "in_progress"},
]
LISTED = [("Read", "done"), ("Mend", "in_progress")]


def follow(*calls):
    todos = {}
    for step, (tool, arguments, text) in enumerate(calls):
        updated = update_todos(todos, use(tool, arguments, text), step)
        todos = todos if updated is None else updated
    return [(todo.text, todo.status) for todo in todos.values()]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("TodoWrite", {"todos": FIRST}),
        (
            "update_plan",
            {"plan": [{"step": "Read", "status": "completed"}, {"step": "Mend", "status": "in_progress"}]},
        ),
        ("task_tracker", {"command": "plan", "task_list": FIRST}),
        ("write_todos", {"todos": [*FIRST, {"description": "Drop", "status": "cancelled"}]}),
        ("update_todo_list", {"todos": "[x] Read\n[-] Mend"}),
        ("read_file", {"path": "a.py", "task_progress": "- [x] Read\n- [ ] Mend"}),
    ],
)
def test_a_whole_list_is_read(tool, arguments):
    assert follow((tool, arguments, "ok")) == LISTED


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, LISTED),
        ({"todos": [{"content": "Ship", "status": "pending"}]}, [("Ship", "pending")]),
        (
            {"merge": True, "todos": [{"id": "3", "content": "Ship", "status": "pending"}]},
            [*LISTED, ("Ship", "pending")],
        ),
        (
            {"merge": True, "todos": [{"id": "2", "status": "completed"}]},
            [("Read", "done"), ("Mend", "done")],
        ),
        ({"todos": [{"id": "1", "content": "Ship", "status": "completed"}]}, [("Ship", "done")]),
    ],
)
def test_a_later_call_replaces_the_list_unless_it_merges(arguments, expected):
    assert follow(("todo", {"todos": FIRST}, "ok"), ("todo", arguments, "ok")) == expected


@pytest.mark.parametrize(("status", "expected"), [("completed", [("Mend", "done")]), ("deleted", [])])
def test_single_tasks_are_updated_by_their_number(status, expected):
    created = ("TaskCreate", {"subject": "Mend"}, "Task #4 created successfully: Mend")
    assert follow(created, ("TaskUpdate", {"taskId": "4", "status": status}, "Updated task #4")) == expected
