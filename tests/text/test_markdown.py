import pytest

from hermes_mcp import Compactor
from hermes_mcp.text.markdown import parse_narrative

STYLES = [
    "## Goal\n- ship\n## Progress\n### In Progress\n- test\n### Blocked\n- no key",
    "## 1. Goal\nship\n\n## 2. In Progress\ntest\n\n## 3) Blocked\nno key",
    "## 🎯 Goal\n* ship\n**In progress**\n  - test\n\n---\n__Blocked:__ no key",
    "Goal\n====\nship\n\nIn Progress\n-----------\ntest\n\nBLOCKED: no key",
    "# Goal\nship\n# Progress\n- **In Progress:**\n  - test\n- **Blocked:** no key",
]


def entries(markdown):
    return [(item.section, item.text) for item in parse_narrative(markdown).narrative.items]


@pytest.mark.parametrize("markdown", STYLES)
def test_sections_are_known_however_their_headings_are_dressed(markdown):
    assert entries(markdown) == [("goal", "ship"), ("in_progress", "test"), ("blocked", "no key")]


def test_ticks_numbers_and_nested_bullets_keep_their_meaning():
    markdown = "## Next Steps\n- [x] form A\n- [ ] form B\n  - page 2\n- Done: ask Ines\n\n1. Pay rent."
    texts = ["[x] form A", "[ ] form B\n  - page 2", "Done: ask Ines", "1. Pay rent."]
    assert entries(markdown) == [("next_steps", text) for text in texts]


@pytest.mark.parametrize(
    "path", ["src/a.py", "My Documents/w2 form.pdf", "C:\\My Files\\a.txt", "docs/", "bin/run", ".env"]
)
@pytest.mark.parametrize("line", ["- {}: the note", "- `{}` – the note", "- **{}**: the note"])
def test_a_files_note_keeps_its_whole_path(path, line):
    assert parse_narrative(f"## Relevant Files\n{line.format(path)}").narrative.file_notes == {
        path: "the note"
    }


def test_a_second_note_on_a_file_is_not_lost():
    assert entries("## Relevant Files\n- a.py: the parser\n- a.py: slow") == [("context", "a.py: slow")]


async def test_a_section_said_to_be_unchanged_stays():
    compactor = Compactor()
    await compactor.compress_context(session_id="s", notes="## Goal\nMigrate billing\n## Blocked\nno key")
    await compactor.compress_context(session_id="s", notes="## Goal\nUnchanged.\n## Blocked\nNone")
    summary = await compactor.get_summary(session_id="s")
    assert "## Goal\n- Migrate billing\n" in summary
    assert "no key" not in summary
