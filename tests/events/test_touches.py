"""A file counts as touched only if the result shows that it was."""

import pytest

from tests.events.exchanges import Flagged, codex, list_touches, run, use

PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** Update File: b.py\n*** Move to: c.py\n*** End Patch"
PATCHED = ["created a.py", "deleted b.py", "created c.py"]
DIFF = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y"


@pytest.mark.parametrize(
    ("line", "touches"),
    [
        ("cd src && cat > a.py <<'EOF'\nrm b.py\nEOF", ["created src/a.py"]),
        ("echo x >> a.md 2>/dev/null", ["edited a.md"]),
        ("echo 'a > b.py'", []),
        ("echo x | tee -a a.log", ["edited a.log"]),
        ("sed -i '' 's/a.b/c.d/' a.py", ["edited a.py"]),
        ("sed -n 1,9p a.py", ["read a.py"]),
        ("perl -Mstrict a.pl b.txt", []),
        ("git mv a.py b.py", ["deleted a.py", "created b.py"]),
        ("cp a.py lib/", ["read a.py", "created lib/a.py"]),
        ("cp -t lib a.py b.py", ["read a.py", "created lib/a.py", "read b.py", "created lib/b.py"]),
        ("mv a.py a.py~", ["deleted a.py"]),
        ("git rm --cached a.py", []),
        ("git rm -n a.py", []),
        ("rm *.pyc $OUT/a.py", []),
        ("for f in a b; do rm c.py; done", []),
        ("[ -f a.py ] && rm a.py; ls", []),
        ("true || rm a.py", []),
        ("ssh box 'rm a.py'", []),
        (r"Remove-Item -Path C:\app\old.cs", [r"deleted C:\app\old.cs"]),
        (r"Remove-Item .\old.cs -WhatIf", []),
        (r"Set-Content -Path 'src\a.cs' -Value 'see b.cs'", [r"created src\a.cs"]),
        ("Copy-Item -Destination b.cs -Path a.cs", ["read a.cs", "created b.cs"]),
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF", PATCHED),
        (f"git apply <<'EOF'\n{DIFF}\nEOF", ["edited a.py"]),
        (f"git apply --check <<'EOF'\n{DIFF}\nEOF", []),
        ("python - <<'EOF'\nopen('a.json', 'w').write('1')\nEOF", ["edited a.json"]),
        ("cat > g.py <<'EOF'\nopen('a.json', 'w')\nEOF\npython other.py", ["created g.py"]),
    ],
)
def test_a_line_with_a_clean_exit(line, touches):
    assert list_touches(run(line, codex(0))) == touches


@pytest.mark.parametrize(
    ("line", "text", "touches"),
    [
        ("echo x > a.py && pytest", codex(1, "1 failed in 0.1s"), ["created a.py"]),
        ("pytest && rm a.py", codex(1, "1 failed in 0.1s"), []),
        ("pytest; rm a.py", codex(1, "1 failed in 0.1s"), ["deleted a.py"]),
        ("set -e\npytest\nrm a.py", codex(1, "1 failed in 0.1s"), []),
        ("rm a.py", codex(1, "rm: cannot remove 'a.py': No such file or directory"), []),
        ("rm a.py", codex(1), []),
        ("echo x > /etc/a.conf", "bash: /etc/a.conf: Permission denied", []),
        ("echo x > a.py; nope", codex(127, "bash: nope: command not found"), ["created a.py"]),
        ("cd gone && rm a.py", codex(1, "zsh:cd:1: no such file or directory: gone"), []),
        ("rm a.py && make", Flagged("This command requires approval"), []),
        ("rm a.py && make", Flagged("<tool_use_error>InputValidationError: timeout</tool_use_error>"), []),
        ("rm a.py", '{"error": "No backend"}', []),
        ("rm a.py", "Your command ran successfully and did not produce any output.", ["deleted a.py"]),
        ("python -c \"open('a.py', 'w')\"; pytest", codex(1, "1 failed in 0.1s"), ["edited a.py"]),
        ("python -c \"open('a.py', 'w')\"; pytest", codex(1, 'File "<string>"\n1 failed in 0.1s'), []),
        ("rm a.py", "Dit mag niet van de beheerder.", []),
        ("rm a.py", "", ["deleted a.py"]),
        ("rm a.py", None, []),
        (f"apply_patch <<'EOF' && pytest\n{PATCH}\nEOF", codex(1, "Success. Updated the following files:\n"
         "A a.py\nM c.py\n1 failed in 0.1s"), PATCHED),
    ],
)  # fmt: skip
def test_a_line_that_may_have_stopped(line, text, touches):
    assert list_touches(run(line, text)) == touches


@pytest.mark.parametrize(
    ("tool", "arguments", "text", "touches"),
    [
        ("Write", {"file_path": "a.py", "content": ""}, "File created successfully", ["created a.py"]),
        ("Write", {"file_path": "a.py", "content": ""}, "The file has been updated.", ["edited a.py"]),
        ("Write", {"file_path": "a.py", "content": ""}, Flagged("File has not been read yet."), []),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, "1 x", ["read a.py"]),
        ("str_replace_editor", {"command": "create", "path": "a.py"}, "File created", ["created a.py"]),
        ("replace_in_file", {"path": "a.py", "diff": "x"}, "Successfully saved.", ["edited a.py"]),
        ("edit_file", {"path": "a.py", "edits": [{"oldText": "a"}], "dryRun": True}, DIFF, []),
        (
            "edit_file",
            {"path": "a.py", "edits": [{"oldText": "a"}]},
            f"```diff\n{DIFF}\n```",
            ["edited a.py"],
        ),
        ("move_file", {"source": "a.py", "destination": "b.py"}, "Moved", ["deleted a.py", "created b.py"]),
        ("move_file", {"destination": "b.py", "source": "a.py"}, "Moved", ["deleted a.py", "created b.py"]),
        ("read_files", {"files": [{"path": "a.py"}, {"path": "b"}]}, "1 | x", ["read a.py", "read b"]),
        ("read_files", {"files": [{"path": "a.py"}, {"path": "b"}]}, Flagged("Error reading file"), []),
        ("delete_file", {"target_file": "a.py"}, "Deleted", ["deleted a.py"]),
        ("apply_patch", PATCH, "Success. Updated the following files:\nA a.py", PATCHED),
        ("apply_patch", PATCH, "apply_patch verification failed: no such lines", []),
        ("http_request", {"method": "PUT", "path": "/a.json", "body": "x"}, "{}", []),
        ("api_post", {"path": "/v1/users", "body": "x"}, "{}", []),
        ("create_directory", {"path": "a.d"}, "Created", []),
        ("Grep", {"pattern": "x", "path": "a.py"}, "1:x", []),
        ("count_matches", {"path": "a.py", "text": "x"}, "3", []),
    ],
)
def test_a_tool(tool, arguments, text, touches):
    assert list_touches(use(tool, arguments, text)) == touches


def test_a_file_that_a_program_writes_through_a_variable():
    code = "python - <<'EOF'\nold = Path('a.py')\np = Path('c.py')\np.write_text(old.read_text())\nEOF"
    assert list_touches(run(code, codex(0))) == ["edited c.py"]
