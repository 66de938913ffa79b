import pytest

from tests.support.command_line import audit, result_of, run, saved


@pytest.fixture
def compress(tmp_path):
    def store(messages, *flags):
        return result_of(
            "compress", saved(tmp_path, messages), "--session", "audit", "--tail-tokens", 0, *flags
        )

    return store


def test_the_newest_version_is_shown_unless_another_is_asked_for(compress):
    first, second = compress(audit(4)), compress(audit(4), "--pin", "Use euros.")
    assert run("summary", "audit").stdout == f"{second['summary']}\n"
    assert run("summary", "audit", "--version", 1).stdout == f"{first['summary']}\n"


def test_a_diff_shows_what_a_version_changed(compress):
    compress(audit(4))
    compress(audit(4), "--pin", "Use euros.")
    lines = run("summary", "audit", "--diff").stdout.splitlines()
    assert lines[:2] == ["--- version 1", "+++ version 2"]
    assert "+- Use euros." in lines
    assert "+## Goal" not in lines
    assert "+## Goal" in run("summary", "audit", "--diff", "--version", 1).stdout.splitlines()


def test_after_a_rewind_the_diff_is_against_the_parent(compress):
    compress(audit(4))
    for attempt in ("Now total them.", "Now sort them instead."):
        compress([*audit(4), *audit(4, request=attempt)])
    assert run("summary", "audit", "--diff").stdout.startswith("--- version 1\n+++ version 3\n")


def test_the_list_in_a_pipe_is_one_line_of_fields_for_each_session(compress):
    assert run("summary").stdout == ""
    compress(audit(4))
    (line,) = run("summary").stdout.splitlines()
    name, version, _, goal = line.split("\t")
    assert (name, version) == ("audit", "1")
    assert "Audit the ledgers" in goal


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["other"], "There is no session 'other'. `hermes-mcp summary` lists them."),
        (["\udcff"], "There is no session"),
        (["audit", "--version", "2"], "no version 2. Its newest is 1."),
        (["pruned"], "no summary"),
        (["--diff"], "need a SESSION"),
    ],
)
def test_what_is_not_stored_is_named(arguments, cause, compress, tmp_path):
    compress(audit(4))
    run("prune", saved(tmp_path, audit(4)), "--session", "pruned")
    printed = run("summary", *arguments)
    assert printed.exit_code != 0
    assert cause in printed.stderr
