import pytest

from hermes_mcp import Compactor
from tests.support.histories import call, refs_in, reply, user
from tests.support.summaries import section, summarize

PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n"
PATCH += "*** Update File: b.py\n@@\n-y\n+z\n*** Delete File: c.py\n*** End Patch"


async def files_after(*calls):
    summary = await summarize(user("Do it."), *(reply("", one) for one in calls), reply("Done."))
    lines = [line[2:].split(": ") for line in section(summary, "Relevant Files").splitlines()]
    return {path: facts for path, facts in lines if not path.startswith("src/part_")}


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Read", {"file_path": "a.py"}, {"a.py": "read"}),
        ("write_to_file", {"path": "a.py", "content": "x"}, {"a.py": "created"}),
        ("tweak", {"filePath": "a.py", "oldString": "x", "newString": "y"}, {"a.py": "edited"}),
        ("str_replace_editor", {"command": "create", "path": "a.py", "file_text": "x"}, {"a.py": "created"}),
        ("mcp__fs__delete_file", {"path": "a.py"}, {"a.py": "deleted"}),
        ("apply_patch", {"input": PATCH}, {"a.py": "created", "b.py": "edited", "c.py": "deleted"}),
        ("shell", {"command": "git apply <<'E'\n--- a/a.py\n+++ b/a.py\n@@\n-x\n+y\nE"}, {"a.py": "edited"}),
        ("shell", {"command": "sed -i 's/x/y/' a.py && cat b.py"}, {"a.py": "edited", "b.py": "read"}),
        ("shell", {"command": "cat > 'my notes.md' <<E\nrm b.py\nE"}, {"my notes.md": "created"}),
        ("shell", {"command": "echo x >> a.py 2>/dev/null"}, {"a.py": "edited"}),
        ("shell", {"command": ["bash", "-lc", "mv a.py b.py"]}, {"a.py": "deleted", "b.py": "created"}),
        ("Grep", {"pattern": "x", "path": "a.py"}, {}),
        ("str_replace_editor", {"command": "view", "path": "project-1.2"}, {}),
    ],
)
async def test_files_are_known_by_what_was_done_not_by_the_tools_name(tool, arguments, expected):
    files = await files_after(call(tool, "ok", **arguments))
    assert {path: facts.split()[0] for path, facts in files.items()} == expected


async def test_a_file_is_listed_once_with_a_ref_to_its_last_edit():
    files = await files_after(
        call("read", "old text", path="/srv/app/a.py"),
        call("edit", "ok", path="/srv/app/a.py", old="old text", new="newer text"),
        call("bash", "newer", command="head -1 app/a.py"),
    )
    assert list(files) == ["/srv/app/a.py"]
    assert files["/srv/app/a.py"].startswith("edited")
    assert "newer text" in await Compactor().recall(ref=refs_in(files)[0])


@pytest.mark.parametrize(
    "refused",
    [
        call("write", "read-only file system", failed=True, path="a.py", content="x"),
        call("write", "The user doesn't want to proceed with this tool use.", path="a.py", content="x"),
    ],
)
async def test_a_write_that_did_not_happen_is_not_listed(refused):
    assert await files_after(refused) == {}
