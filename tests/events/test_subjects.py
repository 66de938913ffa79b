"""A later try of the same thing is known as one."""

import pytest

from hermes_mcp.events.subjects import find_main_command, is_retry, name_subject
from tests.events.exchanges import codex, run


def name(line):
    event = run(line, codex(1))
    return name_subject(event, find_main_command(event))


@pytest.mark.parametrize(
    ("line", "program"),
    [
        ("cd api && mkdir out && pytest | tail", "pytest"),
        ("echo x > a.py && python a.py", "python"),
        ("git add . && git commit -m x", "git"),
    ],
)
def test_a_line_is_about_the_command_that_does_the_work(line, program):
    assert find_main_command(run(line, codex(1))).program == program


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("pytest tests/test_a.py", "cd api && uv run pytest -q tests/test_a.py | tail", True),
        ("pytest tests/test_a.py::test_x", "pytest tests/test_a.py", True),
        ("pytest tests/test_a.py", "pytest", True),
        ("pytest", "pytest tests/test_a.py", False),
        ("pytest tests/test_a.py", "pytest tests/test_b.py", False),
        ("pytest tests/test_a.py", "pytest tests/test_a.py -k fast", False),
        ("pytest tests", "pytest docs", False),
        ("pytest tests", "pytest", True),
        ("go test -run TestA ./a", "go test -run TestB ./a", False),
        ("cargo test", "cargo build", False),
        ("npm run lint", "npm run build", False),
        ("npm test", "npm run test", True),
        ("npx jest a.test.js", "npx jest a.test.js -t adds", False),
        ("git push", "git push -u origin main", True),
        ("python a.py", "python b.py", False),
        ("python a.py", "python3 a.py", True),
    ],
)
def test_a_retry_is_a_run_of_as_much_or_more(earlier, later, expected):
    assert is_retry(name(later), name(earlier)) == expected
