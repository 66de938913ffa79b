import pytest

from tests.hosts.logs.reading import history_of, kinds, parsed, said, texts
from tests.support.logs import ClaudeCodeLog, text, tool_result, tool_use


@pytest.fixture
def log():
    log = ClaudeCodeLog()
    log.user("Plant")
    return log


def exchanges(log):
    steps = history_of(log).steps
    return [[(call.id, result and result.text) for call, result in step.pair_calls()] for step in steps[1:]]


def test_results_of_parallel_calls_are_kept_though_they_fork_the_tree(log):
    first = log.assistant(tool_use("a"), "reply")
    second = log.assistant(tool_use("b"), "reply")
    log.leaf = first
    log.user([tool_result("a", "one")])
    log.user("Loaded with the first result", isMeta=True)
    log.leaf = second
    log.user([tool_result("b", "two")])
    assert exchanges(log)[0] == [("a", "one"), ("b", "two")]
    assert ("host", "Loaded with the first result") in said(log)


def test_results_that_arrive_while_a_reply_streams_still_pair(log):
    log.assistant(tool_use("a"), "reply")
    log.assistant(tool_use("b"), "reply")
    log.user([tool_result("a", "one")])
    log.assistant(tool_use("c"), "reply")
    log.user([tool_result("b", "two")])
    log.user([tool_result("c", "three")])
    assert exchanges(log) == [[("a", "one"), ("b", "two"), ("c", "three")]]


def test_a_gateway_that_gives_every_reply_the_same_id_keeps_the_order(log):
    log.assistant(tool_use("aborted"), "same")
    log.user("Water")
    log.assistant(tool_use("a"), "same")
    log.user([tool_result("a", "one")])
    log.assistant("Watered", "same")
    assert kinds(log) == ["user", "call", "user", "call", "result", "assistant"]


def test_a_rewound_branch_is_left_out_with_its_calls_and_its_compaction(log):
    fork = log.assistant("Planted")
    log.user("Fell")
    log.tool("Bash", {"command": "saw"}, "timber")
    log.compact("Felled.")
    log.user("Burn")
    log.leaf = fork
    log.user("Water")
    assert texts(log) == ["Plant", "Planted", "Water"]


def test_a_rewind_to_the_very_start_leaves_only_the_new_prompt(log):
    log.assistant("Planted")
    log.leaf = None
    log.user("Sow")
    assert texts(log) == ["Sow"]


def test_a_branch_that_was_taken_up_again_is_the_live_one(log):
    fork = log.assistant("Planted")
    resumed = log.user("Water")
    log.leaf = fork
    log.user("Fell")
    log.leaf = resumed
    log.assistant("Watered")
    assert texts(log) == ["Plant", "Planted", "Water", "Watered"]


def test_a_parent_that_was_never_written_loses_nothing(log):
    log.assistant("Planted")
    log.leaf = "never-written"
    log.user("Water")
    assert texts(log) == ["Plant", "Planted", "Water"]


@pytest.mark.parametrize("parent", ["never-written", None])
def test_a_compaction_that_names_no_known_parent_loses_nothing(log, parent):
    log.compact("Planted.", logicalParentUuid=parent)
    log.user("Water")
    assert kinds(log) == ["user", "summary", "user"]


def test_parents_that_form_a_loop_are_read_in_order(log):
    log.records[0]["parentUuid"] = log.assistant("Planted")
    assert texts(log) == ["Plant", "Planted"]


def test_a_record_that_was_written_twice_counts_once(log):
    log.assistant("Planted")
    log.records += log.records
    assert texts(log) == ["Plant", "Planted"]


def test_subagents_inside_an_older_log_are_left_out(log):
    call = log.assistant(tool_use("a", "Task"))
    log.user("Explore", isSidechain=True, parentUuid=None)
    log.assistant("Exploring", isSidechain=True)
    log.leaf = call
    log.user([tool_result("a", "report")])
    assert texts(log) == ["Plant", "", "report"]


def test_a_subagents_own_log_is_a_session_of_its_own():
    log = ClaudeCodeLog("window", agent_id="a17")
    log.user("Explore")
    log.add("system", isSidechain=False)
    log.assistant("Explored")
    assert (parsed(log.data).session_id, texts(log)) == ("window-a17", ["Explore", "Explored"])


def test_a_log_that_opens_with_a_copy_of_another_session_has_the_newer_id(log):
    log.user("Water", sessionId="forked")
    assert parsed(log.data).session_id == "forked"


def test_only_what_the_person_typed_is_theirs(log):
    log.user([text("Always use tabs.")], isMeta=True)
    log.add(
        "attachment",
        attachment={"type": "queued_command", "prompt": "Spare the pear", "commandMode": "prompt"},
    )
    log.add(
        "attachment", attachment={"type": "queued_command", "prompt": "Job 4 ended", "commandMode": "task"}
    )
    log.user("Worded in a new way", isCompactSummary=True)
    assert kinds(log) == ["user", "host", "user", "host", "summary"]


def test_the_hosts_bookkeeping_is_not_conversation(log):
    log.records.insert(0, {"type": "summary", "summary": "A title", "leafUuid": log.leaf})
    log.records.append({"type": "api-request-blob", "sessionId": "x", "message": {"content": "A copy"}})
    log.add("progress", data={"message": {"role": "user", "content": "A subagent's turn"}})
    log.assistant("API Error: 529", isApiErrorMessage=True)
    assert texts(log) == ["Plant"]


def compact_by_plugin(log):
    log.add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=log.leaf)
    log.user('<context_summary session="s" version="1">\nDug.\n</context_summary>', rowSource="hook")
    log.user("Plant", copyOf="the-first")
    log.add("assistant", message={"id": "rebuilt", "model": "<synthetic>", "content": [tool_use("a")]})
    log.user([tool_result("a", "dug")], rowSource="hook")


def test_the_turns_that_a_plugin_kept_are_read_once(log):
    log.assistant(tool_use("a"))
    log.user([tool_result("a", "dug")])
    compact_by_plugin(log)
    log.user("Water")
    log.user("Sent by another plugin", rowSource="hook")
    assert kinds(log) == ["user", "call", "result", "summary", "user", "user"]


def test_a_kept_result_that_names_its_original_call_rewinds_nothing(log):
    call = log.assistant(tool_use("a"))
    result = log.user([tool_result("a", "dug")])
    prompt = log.user("Never prune in frost")
    log.add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=log.leaf)
    log.user('<context_summary session="s" version="1">\nDug.\n</context_summary>', rowSource="hook")
    log.add("assistant", message={"id": "rebuilt", "model": "<synthetic>", "content": [tool_use("a")]})
    log.user([tool_result("a", "dug")], copyOf=result, parentUuid=call)
    log.user("Never prune in frost", copyOf=prompt)
    log.user("Water")
    assert kinds(log) == ["user", "call", "result", "user", "summary", "user"]
    assert ("user", "Never prune in frost") in said(log)


def test_a_log_that_starts_at_a_plugins_compaction_keeps_the_copies():
    log = ClaudeCodeLog()
    compact_by_plugin(log)
    assert kinds(log) == ["summary", "user", "call", "result"]
