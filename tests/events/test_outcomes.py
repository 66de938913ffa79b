"""Every outcome but `unknown` has evidence in the result."""

import pytest

from tests.events.exchanges import Flagged, codex, gemini, hermes, openhands, run, use

COMMITTED = "[main 3f2a9c1] Mend it\n 1 file changed"
PUSHED = "To example.org:a/b.git\n   3f2a9c1..77ab0de  main -> main"
REJECTED = " ! [rejected]  main -> main (fetch first)\nerror: failed to push some refs to 'origin'"
EDIT = {"path": "a.py", "old_string": "a", "new_string": "b"}


@pytest.mark.parametrize(
    ("line", "text", "outcome"),
    [
        ("make", None, "unknown"),
        ("make", codex(0, "error: is only a word here"), "done"),
        ("make", codex(2), "failed"),
        ("make", "(no output)\n\n(Command exited with code 3)", "failed"),
        ("make", hermes(0), "done"),
        ("make", hermes(1, "no"), "failed"),
        ("make", gemini(0, "cc a.c"), "done"),
        ("make", gemini(2, "cc a.c"), "failed"),
        ("make", openhands(0, "cc a.c"), "done"),
        ("make", openhands(2, "cc a.c"), "failed"),
        ("make", '{"output":"cc","metadata":{"exit_code":2,"duration_seconds":0.1}}', "failed"),
        ("make", "<returncode>2</returncode>\n<output>\ncc\n</output>", "failed"),
        ("make", "cc a.c\n\nCommand exited with code 2", "failed"),
        ("make", "cc a.c", "unknown"),
        ("./sync", "Error connecting to the database", "failed"),
        ("./sync", "Created 1 of 9\nSegmentation fault (core dumped)", "failed"),
        ("./sync", "Created 1 of 9\nCould not reach the server", "unknown"),
        ("./sync", "0 errors, all done", "done"),
        ("./sync", codex(0, "Exit code: 3"), "done"),
        ("curl localhost/job", '{"status": "running", "job_id": "j1"}', "unknown"),
        ("npm install", "added 31 packages in 2s", "done"),
        ("grep -r needle .", codex(1), "done"),
        ("rg needle | head", Flagged("Exit code 1"), "done"),
        ("grep needle gone.txt", codex(2, "grep: gone.txt: No such file or directory"), "failed"),
        ("cd gone && grep x a", codex(1, "bash: line 1: cd: gone: No such file or directory"), "failed"),
        ("make | grep warning", codex(1), "unknown"),
        ("cat build.log", "error: it broke\n3 failed, 1 passed", "done"),
        ("cat build.log", codex(0, "Request interrupted by user\nexit code: 1"), "done"),
        ("cat state.json", '{"status": "failed", "error": "disk"}', "done"),
        ("git show gone", "fatal: ambiguous argument 'gone': unknown revision", "failed"),
        ("pytest | tail -3", codex(0, "=== 1 failed, 4 passed in 0.2s ==="), "failed"),
        ("pytest", "=== 4 passed, 1 xfailed in 0.2s ===", "done"),
        ("pytest", "4 passed, 2 skipped in 0.2s", "done"),
        ("pytest && mypy .", "4 passed in 0.2s\na.py:1: error: Bad type\nFound 1 error in 1 file", "failed"),
        ("npx jest", "Test Suites: 1 failed, 2 passed, 3 total\nTests: 9 passed, 9 total", "failed"),
        ("npx vitest run", " Test Files  2 passed (2)\n      Tests  9 passed (9)", "done"),
        ("cargo test", "test result: ok. 3 passed; 0 failed; 0 ignored", "done"),
        ("go test ./...", "ok  \tex/a\t(cached)", "done"),
        ("go test ./...", "FAIL\tex/a\t0.1s\nok  \tex/b\t0.1s\nok  \tex/c\t0.1s\nFAIL", "failed"),
        ("go test ./...", "FAIL\tex/a [build failed]\nok  \tex/b\t0.1s", "failed"),
        ("mix test", "5 tests, 1 failure", "failed"),
        ("mix test", "2 doctests, 5 tests, 0 failures", "done"),
        ("dotnet test", "Failed!  - Failed:     1, Passed:    11, Skipped:     0, Total:    12", "failed"),
        ("dotnet test", "Passed!  - Failed:     0, Passed:    12, Skipped:     0, Total:    12", "done"),
        ("./gradlew build | tail", codex(0, "BUILD FAILED in 3s\n2 actionable tasks: 2 executed"), "failed"),
        ("./gradlew build", "> Task :jar\nBUILD SUCCESSFUL in 3s\n2 actionable tasks: 2 executed", "done"),
        ("npx tsc | head", codex(0, "a.ts(1,2): error TS2304: Cannot find name 'x'."), "failed"),
        ("./deploy.sh || true", codex(0), "unknown"),
        ("./deploy.sh | tail -1", codex(0, "Could not reach the server"), "failed"),
        ("./deploy.sh; echo done", codex(0, "quota is used up\ndone"), "unknown"),
        ("npm start &", codex(0), "unknown"),
        ("git commit -m 'Mend it'", COMMITTED, "done"),
        ("git commit -m 'Skip it'", "[main 3f2a9c1] Reject cancelled orders", "done"),
        ("git commit -qm x", codex(0), "done"),
        ("git commit -qm x", "", "unknown"),
        ("git commit -m x", "ruff.....Failed\n- hook id: ruff", "failed"),
        ("git commit -m x", "On branch main\nnothing to commit, working tree clean", "failed"),
        ("git push", PUSHED, "done"),
        ("git push 2>&1 | tail", codex(0, REJECTED), "failed"),
        ("git push", Flagged("The user doesn't want to proceed with this tool use."), "refused"),
        ("git push", hermes(-1, error="Command denied: force push", status="blocked"), "refused"),
        ("git push", "Tool execution was not approved.", "refused"),
        ("git push", Flagged("User rejected the tool call for `bash` with reason: not\nyet"), "refused"),
        ("git push", hermes(-1, status="pending_approval"), "refused"),
        ("git push", "El usuario rechazó el comando.", "refused"),
        ("git push", "ユーザーが実行を拒否しました", "refused"),
        ("git push", "Vom Benutzer abgebrochen", "cancelled"),
        ("git push", "[Operation Cancelled] Reason: User did not allow tool call", "cancelled"),
        ("git push", Flagged("[Request interrupted by user for tool use]"), "cancelled"),
        ("make", hermes(130, "cc a.c\n[Command interrupted]"), "cancelled"),
        ("make", Flagged("cc a.c\n\nCommand aborted"), "cancelled"),
        ("./sync", "Imported 40 rows, skipped 2", "unknown"),
        ("./sync", Flagged("connect: Connection refused"), "failed"),
        ("Remove-Item a.txt", "Remove-Item : Cannot find path 'C:\\a.txt' because it is gone.", "failed"),
    ],
)
def test_a_command_line(line, text, outcome):
    assert run(line, text).outcome == outcome


@pytest.mark.parametrize(
    ("line", "text", "outcome"),
    [
        ("./sync", "40 rows", "done"),
        ("git commit -qm x", "", "done"),
        ("pytest -q | head -2", "tests/test_a.py ..F.", "unknown"),
        ("npm test", "Command is still running in the user's terminal.", "running"),
        ("git commit -m x", "first add the licence too", "unknown"),
        ("git push", "wait until the review is in", "unknown"),
        ("./sync", "Sync finished, 2 rows skipped", "done"),
        ("./sync", Flagged("Exit code 1\n40 rows"), "failed"),
    ],
)
def test_no_status_is_a_clean_one_from_a_shell_that_reports_failure(line, text, outcome):
    assert run(line, text, "Bash").outcome == outcome


@pytest.mark.parametrize(
    ("tool", "arguments", "text", "outcome"),
    [
        ("Edit", EDIT, "The file a.py has been updated.", "done"),
        ("Edit", EDIT, "Updated src/blocked/cancelled.py", "done"),
        ("Edit", EDIT, Flagged("<tool_use_error>String to replace not found.</tool_use_error>"), "failed"),
        ("edit", EDIT, "Edit applied successfully.", "done"),
        ("edit", EDIT, "oldString not found in content", "failed"),
        ("edit", EDIT, "Error: The user rejected permission to use this specific tool call.", "refused"),
        ("edit", EDIT, "Hmm.", "unknown"),
        ("edit", EDIT, "No changes were applied.", "unknown"),
        ("edit", EDIT, "[Tool result missing due to internal error]", "failed"),
        ("edit", EDIT, "[Old tool result content cleared]", "unknown"),
        ("patch", EDIT, '{"success": false, "error": "Could not find a match"}', "failed"),
        ("patch", EDIT, '{"success": true, "diff": "-error"}', "done"),
        ("write_file", {"path": "a.py"}, '{"bytes_written": 0, "error": "Read-only file system"}', "failed"),
        ("write_file", {"path": "a.py"}, '{"bytes_written": 9, "lint": {"status": "error"}}', "done"),
        ("write_to_file", {"path": "a.py"}, "The user denied this operation.", "refused"),
        ("write_file", {"path": "a.py"}, "保存しました", "done"),
        ("write_file", {"path": "a.py"}, "保存に失敗しました", "failed"),
        ("read_file", {"path": "a.log"}, "1 Error: disk full\n2 retrying", "done"),
        ("write_file", {"path": "a.py"}, '{"status": "error"}', "failed"),
        ("write_file", {"path": "a.py"}, "Denied: only approved folders", "refused"),
        ("write_file", {"path": "a.py"}, "Saved as a draft, but the user rejected it", "refused"),
        ("read_file", {"path": "a.json"}, '{"status": "failed"}', "done"),
        ("read_file", {"path": "a.md"}, "BLOCKED on review\n- ask Bo", "done"),
        ("read_file", {"path": "a.py"}, "Error: File not found: a.py", "failed"),
        ("read_file", {"path": "a.py"}, "File not found: a.py", "failed"),
        ("read_file", {"path": "a.py"}, '{"content": "", "error": "File not found: a.py"}', "failed"),
        ("Grep", {"pattern": "x"}, Flagged("No matches found"), "done"),
        ("cancel_order", {"id": "7"}, "Order 7 was cancelled.", "done"),
        ("cancel_order", {"id": "7"}, '{"id": 7, "status": "cancelled"}', "done"),
        ("cancel_order", {"id": "7"}, "Order 7 cannot be cancelled.", "failed"),
        ("cancel_order", {"id": "7"}, "Order 7 wasn't cancelled.", "failed"),
        ("refund_order", {"id": "7"}, "Refunded the cancelled order.", "done"),
        ("create_issue", {"title": "x"}, 'Created issue #4: "Login error, not blocked"', "done"),
        ("create_issue", {"title": "x"}, '{"message": "Not Found", "status": "404"}', "failed"),
        ("create_issue", {"title": "x"}, '{"id": 4, "error": null, "errors": []}', "done"),
        ("create_issue", {"title": "x"}, "MCP error -32602: Invalid arguments", "failed"),
        ("create_task", {"title": "x"}, '{"id": 4, "status": "in_progress"}', "unknown"),
        ("update_ticket", {"id": "7", "status": "blocked"}, '{"id": 7, "status": "blocked"}', "done"),
        ("send_message", {"to": "bo"}, '{"ok": false, "error": "channel_not_found"}', "failed"),
        ("send_message", {"to": "bo"}, "Message sent.", "done"),
        ("send_message", {"to": "bo"}, "The message will be sent once it is approved.", "unknown"),
        ("send_message", {"to": "bo"}, "Отклонено пользователем", "refused"),
        ("http", {"method": "POST", "path": "/v1/a"}, '{"status": 503, "body": "later"}', "failed"),
        ("http", {"method": "POST", "path": "/v1/a"}, "HTTP/1.1 422 Unprocessable Entity", "failed"),
        ("http", {"method": "POST", "path": "/v1/a"}, "HTTP/1.1 201 Created", "done"),
        ("get_order", {"id": "7"}, '{"status": "cancelled"}', "done"),
    ],
)
def test_a_tool(tool, arguments, text, outcome):
    assert use(tool, arguments, text).outcome == outcome


@pytest.mark.parametrize(
    ("line", "text", "effects"),
    [
        ("git commit -m 'Mend it' && git push", codex(0, f"{COMMITTED}\n{PUSHED}"), ["commit", "push"]),
        ("git commit -m 'Mend it' && git push", codex(1, f"{COMMITTED}\n{REJECTED}"), ["commit"]),
        ("git commit -m 'Mend it'; git push", codex(0, "nothing to commit\nEverything up-to-date"), ["push"]),
        ("git commit -m 'Mend it' || true", codex(0, COMMITTED), ["commit"]),
        ("git commit -m One; git commit -m 'Mend it'", codex(0, f"lint: no\n{COMMITTED}"), ["commit"]),
        ("git commit -qm 'Mend it' && git log --oneline -1", "3f2a9c1 Mend it", ["commit"]),
        ("npm publish; git push", codex(1, f"npm error 403 Forbidden\n{PUSHED}"), ["push"]),
        ("pytest && git commit -m x", codex(1, "1 failed in 0.1s"), []),
        ("if false; then git push; fi", codex(0), []),
        ("test -f a || npm publish", codex(0), []),
    ],
)
def test_only_effects_with_evidence_have_succeeded(line, text, effects):
    assert [command.effect for command in run(line, text).succeeded if command.effect] == effects
