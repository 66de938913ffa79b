import pytest

from tests.hosts.logs.reading import history_of, kinds, parsed, said, texts
from tests.support.logs import PiLog


@pytest.fixture
def log():
    log = PiLog()
    log.user("Plant")
    return log


def test_an_abandoned_branch_is_left_out_and_its_summary_stays(log):
    fork = log.assistant("Planted")
    log.user("Fell")
    log.tool("bash", {"command": "saw"}, "timber")
    log.leaf = fork
    log.add("branch_summary", summary="Felling was tried.")
    log.user("Water")
    assert kinds(log) == ["user", "assistant", "summary", "user"]


def test_an_older_log_without_ids_is_read_in_order(log):
    log.assistant("Planted")
    log.user("Water")
    for entry in log.records[1:]:
        del entry["id"], entry["parentId"]
    assert texts(log) == ["Plant", "Planted", "Water"]


def test_a_failed_call_is_flagged(log):
    log.tool("bash", {"command": "dig"}, "rock", failed=True)
    (result,) = history_of(log).steps[-1].results
    assert (result.text, result.flagged) == ("rock", True)


def test_an_image_is_media(log):
    log.message("user", content=[{"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}])
    assert kinds(log) == ["user", "media"]


def test_an_aborted_reply_leaves_no_empty_message(log):
    log.message("assistant", content=[], stopReason="aborted")
    assert len(parsed(log.data).messages) == 1


def test_shell_commands_and_extensions_are_not_the_person(log):
    log.message("bashExecution", command="ls", output="quince.txt")
    log.add("custom_message", content="Always use tabs.")
    assert kinds(log) == ["user", "host", "host"]
    assert "quince.txt" in texts(log)[1]


def test_what_was_kept_from_the_model_is_kept_from_the_summary(log):
    log.message("bashExecution", command="cat diary", output="private", excludeFromContext=True)
    log.add("custom", customType="state", data={"count": 1})
    assert said(log) == [("user", "Plant")]
