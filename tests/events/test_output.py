"""An output loses its envelope and colours, and an error is quoted at its message."""

import pytest

from hermes_mcp.events.output import extract_opening
from tests.events.exchanges import Flagged, codex, gemini, hermes, openhands, run, use


@pytest.mark.parametrize(
    "text",
    [
        codex(0, "\x1b[32mcc a.c\x1b[0m\r\n"),
        hermes(0, "\x1b[32mcc a.c\x1b[0m"),
        gemini(0, "cc a.c"),
        "cc a.c\n\n[showing lines 2-2 of 2; full output saved to /data/sh_1.out]\nExited with code 0",
        openhands(0, "cc a.c"),
        "Exit code: 0\nWall time: 1 seconds\nOutput:\ncc a.c",
        "Command executed.\nOutput:\ncc a.c",
        "cc a.c\n<system-reminder>Hush.</system-reminder>",
        "Output: cc a.c\nProcess Group PGID: 4242",
    ],
)
def test_the_envelope_is_taken_off(text):
    assert run("make", text).output.text == "cc a.c"


@pytest.mark.parametrize("text", ["Exit code: 1\nOutput:\nx", '{"output": "x"}', "<a><error>x</error></a>"])
def test_a_file_that_looks_like_an_envelope_is_kept(text):
    event = use("read_file", {"path": "a.txt"}, text)
    assert (event.outcome, event.output.text) == ("done", text)


@pytest.mark.parametrize(
    ("line", "text", "error"),
    [
        ("pytest", "== FAILURES ==\n>   assert a == 2\nE   assert 1 == 2\n1 failed in 1s", "assert 1 == 2"),
        ("python a.py", 'Traceback (most recent call last):\n  File "a.py"\nKeyError: 3', "KeyError: 3"),
        ("./setup.sh", "Starting\n/bin/python: No module named pip", "/bin/python: No module named pip"),
        ("npx jest", "FAIL a.test.js\n  ● cart › adds\n\n    expected 2", "● cart › adds expected 2"),
        ("npx jest", "FAIL a.test.js\n  ● adds\n\n    expected 2", "● adds expected 2"),
        ("cargo build", "error[E0308]: wrong type\nerror: could not compile `a`", "error[E0308]: wrong type"),
        ("go test", "--- FAIL: TestA (0s)\n    a_test.go:9: got 1\nFAIL",
         "--- FAIL: TestA (0s) a_test.go:9: got 1"),
        ("go test", "# ex/a\n./a.go:3:2: undefined: x\nFAIL\tex/a [build failed]",
         "./a.go:3:2: undefined: x"),
        ("make", "a.c:1:2: error: no x\nmake: *** [all] Error 1", "a.c:1:2: error: no x"),
        ("make", "a.c:9: undefined reference to `x'\nmake: *** [all] Error 1",
         "a.c:9: undefined reference to `x'"),
        ("npm run x", 'npm error code 1\nnpm error Missing script: "x"', 'npm error Missing script: "x"'),
        ("mix compile", "** (Mix) No mix.exs here", "** (Mix) No mix.exs here"),
        ("dotnet build", "A.cs(3,1): error CS1002: ; expected\nBuild FAILED.",
         "A.cs(3,1): error CS1002: ; expected"),
        ("gradle build", "FAILURE: Build failed with an exception.\n\n* What went wrong:\nNo task 'x'.\n\n"
         "BUILD FAILED in 1s", "* What went wrong: No task 'x'."),
        ("mvn test", "[INFO] BUILD FAILURE\n[ERROR] A.java:[3,1] no symbol\n[INFO] Total time: 1 s",
         "[ERROR] A.java:[3,1] no symbol"),
        ("git push", " ! [rejected] a -> a (stale)\nerror: failed to push some refs",
         "! [rejected] a -> a (stale)"),
        ("./sync", "Keine Verbindung", "Keine Verbindung"),
        ("cat a.log b.log", "error: old\ncat: b.log: No such file", "cat: b.log: No such file"),
    ],
)  # fmt: skip
def test_an_error_is_quoted_at_its_message(line, text, error):
    assert run(line, codex(1, text)).error == error


def test_a_host_s_error_loses_its_tags():
    event = use("Edit", {"file_path": "a.py"}, Flagged("<tool_use_error>No such text.</tool_use_error>"))
    assert event.error == "Error: No such text."


@pytest.mark.parametrize(
    ("line", "text", "tally"),
    [
        ("pytest", "..F\n==== 1 failed, 2 passed in 0.1s ====", "1 failed, 2 passed in 0.1s"),
        ("mix test", "Finished in 1 seconds\n5 tests, 0 failures", "5 tests, 0 failures"),
        ("make", "cc a.c", ""),
        ("cat old.log", "2 passed in 0.1s", ""),
    ],
)
def test_a_test_run_s_count_is_found(line, text, tally):
    assert run(line, text).tally == tally


def test_a_records_field_does_not_pass_for_a_ref():
    assert extract_opening('{"image": {"$ref": "shot"}}', 80) == "{image:{$ref=shot}}"
