import pytest

from hermes_mcp.model.conversation import make_ref
from tests.support.command_line import MARKUP_AND_CODES, SPELLED_OUT, audit, run, saved

ORIGINAL = f"\ufeffquokka {MARKUP_AND_CODES}\r\n\t日本語\0 \n" + "a long line " * 2000


@pytest.fixture(autouse=True)
def archive(tmp_path):
    for session, messages in {"odd": audit(1, result=lambda turn: ORIGINAL), "plain": audit(6)}.items():
        assert run("prune", saved(tmp_path, messages), "--session", session).exit_code == 0


def test_an_original_goes_to_a_pipe_whole_and_exact():
    printed = run("recall", make_ref(ORIGINAL))
    assert (printed.stdout_bytes, printed.stderr) == (ORIGINAL.encode(), "")


def test_pages_add_up_to_the_original():
    first = run("recall", make_ref(ORIGINAL), "--max-chars", 100)
    assert "offset=100" in first.stderr
    assert (
        first.stdout_bytes + run("recall", make_ref(ORIGINAL), "--offset", 100).stdout_bytes
        == ORIGINAL.encode()
    )


def test_a_search_covers_all_sessions_unless_one_is_named():
    found = run("recall", "quokka", "alert").stdout
    assert make_ref(ORIGINAL) in found
    assert SPELLED_OUT in found
    assert "No original matches" in run("recall", "quokka", "--session", "plain").stdout


def test_hits_come_a_page_at_a_time():
    first = run("recall", "balances", "--max-chars", 1).stdout
    second = run("recall", "balances", "--max-chars", 1, "--offset", 1).stdout
    assert ("\n1. " in first, "\n2. " in first) == (True, False)
    assert ("\n1. " in second, "\n2. " in second) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ref:a000"], "There is no original 'ref:a000'"),
        (["quokka", "--session", "other"], "There is no session 'other'"),
        ([make_ref(ORIGINAL), "--offset", 10**6], "the text has only"),
    ],
)
def test_what_is_not_stored_is_named(arguments, cause):
    printed = run("recall", *arguments)
    assert (printed.exit_code, printed.stdout) == (1, "")
    assert cause in printed.stderr
