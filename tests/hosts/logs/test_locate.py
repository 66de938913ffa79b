import os

import pytest

from hermes_mcp import InputError
from hermes_mcp.hosts.logs import locate
from hermes_mcp.hosts.logs.locate import find_calling_log, resolve_permitted_path
from hermes_mcp.hosts.logs.reader import HostLog
from tests.support.logs import LOGS, ClaudeCodeLog, CodexLog, tool_result, tool_use


class Clock:
    """Time that passes only in `sleep`, where a test may act as the host."""

    def __init__(self):
        self.now, self.meanwhile = 0, lambda: None

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.meanwhile()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(locate, "time", clock := Clock())
    return clock


def calling(call_id, *identity):
    log = ClaudeCodeLog(*identity)
    log.user("Save this")
    log.assistant(tool_use(call_id, "mcp__hermes__compress_context"))
    return log


def from_claude_code(call_id):
    return find_calling_log({"claudecode/toolUseId": call_id}, [])


def refusal(path):
    with pytest.raises(InputError) as caught:
        resolve_permitted_path(str(path), [])
    return str(caught.value)


@pytest.mark.parametrize("make", LOGS)
def test_a_log_in_its_hosts_folder_is_permitted(make, home):
    path = make().save(home)
    assert resolve_permitted_path(f"~/{path.relative_to(home)}", []) == path.resolve()


@pytest.mark.parametrize(
    ("make", "variable", "folder"),
    list(
        zip(
            LOGS,
            ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR"],
            [".claude", ".codex", ".pi/agent"],
            strict=True,
        )
    ),
)
def test_a_host_that_was_moved_is_followed(make, variable, folder, tmp_path, monkeypatch):
    path = make().save(tmp_path / "moved")
    monkeypatch.setenv(variable, str(tmp_path / "moved" / folder))
    assert resolve_permitted_path(str(path), []) == path.resolve()


def test_a_listed_folder_is_permitted_also_through_a_link(home, tmp_path):
    path = CodexLog().save(tmp_path / "disk")
    (home / "logs").symlink_to(tmp_path / "disk")
    assert resolve_permitted_path(str(path), ["~/logs"]) == path.resolve()


def test_an_empty_entry_among_the_folders_permits_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError):
        resolve_permitted_path(str(CodexLog().save(tmp_path)), [""])


def test_everything_else_gets_one_refusal_that_says_how_to_mend_it(home):
    folder = ClaudeCodeLog().save(home).parent
    outside = home / ".claude" / "projects-old.jsonl"
    outside.touch()
    (folder / "link.jsonl").symlink_to(outside)
    (folder / "loop.jsonl").symlink_to(folder / "loop.jsonl")
    os.mkfifo(folder / "pipe.jsonl")
    inside = [
        "link.jsonl",
        "loop.jsonl",
        "pipe.jsonl",
        "gone.jsonl",
        ".",
        "../../projects-old.jsonl",
        "a\0",
        "a" * 5_000,
    ]
    paths = [outside, home / "gone.jsonl", "~nobody-here/log.jsonl", *(folder / name for name in inside)]
    (message,) = {refusal(path) for path in paths}
    assert "transcripts.folders" in message
    assert str(folder.parent) in message


@pytest.mark.parametrize("meta", [{}, {"progressToken": 1}, {"threadId": 7}, {"threadId": ""}, {"": "x"}])
def test_a_caller_that_is_no_host_is_not_waited_for(meta, home, clock):
    CodexLog().save(home)
    assert (find_calling_log(meta, []), clock.now) == (None, 0)


def test_each_of_two_windows_finds_its_own_log(home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "left")  # as it stays after /clear
    left, right = calling("toolu_1", "left").save(home), calling("toolu_12", "right").save(home)
    assert from_claude_code("toolu_1") == HostLog(left, "left")
    assert from_claude_code("toolu_12") == HostLog(right, "right")


def test_a_subagent_finds_its_own_log_though_its_parent_echoes_the_call(home):
    own = calling("toolu_1", "window", "a17").save(home)
    parent = ClaudeCodeLog("window")
    parent.add("progress", data={"message": {"content": [tool_use("toolu_1")]}})
    parent.user([tool_result("toolu_0", "toolu_1")])
    parent.save(home)
    os.utime(own, (0, own.stat().st_mtime - 60))
    assert from_claude_code("toolu_1") == HostLog(own, "window-a17")


def test_the_call_is_awaited_until_its_line_is_whole(home, clock):
    log = calling("toolu_1", "cleared")
    path = log.save(home)
    path.write_bytes(log.data[:-5])
    clock.meanwhile = lambda: log.save(home) if clock.now > 0.5 else None
    assert from_claude_code("toolu_1") == HostLog(path, "cleared")


def test_the_wait_ends_and_no_other_log_is_guessed(home, clock):
    calling("toolu_1").save(home)
    assert from_claude_code("toolu_2") is None
    assert 1 < clock.now < 10


def test_the_call_is_found_at_the_end_of_a_long_log(home):
    log = ClaudeCodeLog("long")
    log.tool("Read", {}, "x" * 3_000_000)
    log.assistant(tool_use("toolu_1"))
    path = log.save(home)
    assert from_claude_code("toolu_1") == HostLog(path, "long")


def test_the_call_is_found_among_many_older_logs(home):
    for number in range(200):
        os.utime(calling(f"toolu_old{number}", f"old-{number}").save(home), (0, number))
    path = calling("toolu_1", "new").save(home)
    assert from_claude_code("toolu_1") == HostLog(path, "new")


def test_a_codex_thread_is_found_in_its_newest_file(home):
    os.utime(CodexLog("thread").save(home), (0, 0))
    current = CodexLog("thread", file_id="rewound").save(home)
    CodexLog("other-thread").save(home)
    assert find_calling_log({"threadId": "thread"}, []) == HostLog(current, "thread")


def test_a_moved_codex_is_found_through_the_listed_folders(tmp_path):
    path = CodexLog("thread").save(tmp_path / "moved")
    assert find_calling_log({"threadId": "thread"}, [str(tmp_path / "moved")]) == HostLog(path, "thread")


@pytest.mark.parametrize("key", ["threadId", "claudecode/toolUseId"])
@pytest.mark.parametrize(
    "value", ["*", "orchard-?", "orchard-.", "1", "[o]rchard-1", "../orchard-1", "\0", "\ud83d"]
)
def test_an_id_is_text_and_never_a_pattern_or_a_path(key, value, home):
    CodexLog("orchard-1").save(home)
    calling("orchard-1").save(home)
    assert find_calling_log({key: value}, []) is None


def test_a_link_out_of_the_folders_is_not_searched(home, tmp_path):
    outside = calling("toolu_1").save(tmp_path / "outside")
    folder = ClaudeCodeLog("other").save(home).parent
    (folder / "file.jsonl").symlink_to(outside)
    (folder / "folder").symlink_to(outside.parent)
    assert from_claude_code("toolu_1") is None
