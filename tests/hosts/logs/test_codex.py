import pytest

from hermes_mcp import InputError
from tests.hosts.logs.reading import kinds, parsed, said, texts
from tests.support.logs import CodexLog, text

ENVIRONMENT = "<environment_context>\n<cwd>/orchard</cwd>\n</environment_context>"


@pytest.fixture
def log():
    log = CodexLog()
    log.user("Plant")
    log.assistant("Planted")
    return log


def roll_back(log, turns):
    log.add("event_msg", type="thread_rolled_back", num_turns=turns)


def test_snapshots_and_encrypted_compactions_are_not_conversation(log):
    log.add("response_item", type="ghost_snapshot", ghost_commit={"id": "c0ffee"})
    log.add("response_item", type="compaction", encrypted_content="gAAAA")
    log.compact("")
    assert [item["role"] for item in parsed(log.data).messages] == ["user", "assistant"]


def test_a_rollback_counts_only_the_persons_turns(log):
    log.user("Fell")
    log.tool("shell", {"command": "saw"}, "timber")
    log.compact("Felled.")
    log.user("Burn")
    log.context(ENVIRONMENT)
    roll_back(log, 2)
    log.user("Water")
    assert texts(log) == ["Plant", "Planted", "Water"]


@pytest.mark.parametrize(("turns", "left"), [(0, 2), (1, 0), (99, 0), (-1, 2), ("1", 2), (None, 2)])
def test_a_rollback_of_any_size(log, turns, left):
    roll_back(log, turns)
    assert len(texts(log)) == left


def test_context_in_a_new_tag_is_the_hosts_unless_the_person_typed_it():
    log = CodexLog()
    log.context("<orchard_state>dry</orchard_state>")
    log.user("<my_rules>Spare the pear</my_rules>")
    log.context("<my_task>Water</my_task>")
    shown = {"type": "UserMessage", "content": [text("<my_task>Water</my_task>")]}
    log.add("event_msg", type="item_completed", item=shown)
    assert kinds(log) == ["host", "user", "user"]


def test_a_fork_that_copies_its_parent_has_its_own_id(log):
    fork = CodexLog("fork")
    fork.records += log.records
    assert (parsed(fork.data).session_id, texts(fork)) == ("fork", ["Plant", "Planted"])


def test_a_rewind_and_a_fork_into_new_files_keep_what_came_before(log, home):
    rewound = CodexLog(file_id="second", history_base=log.so_far())
    log.user("Fell")
    rewound.user("Water")
    fork = CodexLog("fork", history_base=rewound.so_far())
    rewound.user("Prune")
    fork.user("Graft")
    log.folder = ".codex/archived_sessions"
    log.save(home)
    rewound.save(home)
    assert texts(fork) == ["Plant", "Planted", "Water", "Graft"]
    assert (parsed(fork.data).session_id, parsed(fork.data).warnings) == ("fork", [])


def test_the_earlier_file_is_sought_only_in_permitted_folders(log, tmp_path):
    log.save(tmp_path / "elsewhere")
    fork = CodexLog("fork", history_base=log.so_far())
    fork.user("Graft")
    assert said(fork) == [("user", "Graft")]
    assert [warning.code for warning in parsed(fork.data).warnings] == ["incomplete_log"]
    listed = parsed(fork.data, folders=[str(tmp_path / "elsewhere")])
    assert (len(listed.messages), listed.warnings) == (3, [])


def test_a_log_that_continues_itself_is_read_once(home):
    log = CodexLog(history_base={"thread_id": "codex-1", "end_byte_offset": 10_000})
    log.user("Plant")
    log.save(home)
    assert texts(log) == ["Plant"]
    assert [warning.code for warning in parsed(log.data).warnings] == ["incomplete_log"]


def test_earlier_files_count_towards_the_size_limit(log, home):
    log.tool("shell", {}, "x" * 2**19)
    log.save(home)
    fork = CodexLog("fork", history_base=log.so_far())
    fork.tool("shell", {}, "y" * 2**19)
    with pytest.raises(InputError, match="with the log that it continues, is over 1 MB"):
        parsed(fork.data, max_request_mb=1)


def test_a_summary_is_not_also_read_as_the_assistants_reply(log):
    log.assistant("A tree stands.")
    log.compact("Another language model started to solve this problem:\nA tree stands.")
    assert kinds(log) == ["user", "assistant", "summary"]
