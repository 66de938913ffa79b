"""Results are right on inputs so large that work which grew with the square of the size would never end."""

import pytest

from bench.stalls_inputs import make_exchange, surround
from hermes_mcp import Compactor
from hermes_mcp.events.calls import find_command_line
from hermes_mcp.events.event import read_event
from hermes_mcp.formats import parse_messages
from hermes_mcp.formats.passages import read_call
from hermes_mcp.formats.speakers import read_user_text
from hermes_mcp.hosts.codex.log import READER as CODEX
from hermes_mcp.model.conversation import Result, make_passage
from hermes_mcp.model.memory import FileEntry, Memory
from hermes_mcp.summarizers.extractive.statements import split_paragraphs
from hermes_mcp.summarizers.notes import absorb_summary
from hermes_mcp.summary.files import update_files
from hermes_mcp.summary.render import escape_structure, render_quotes
from hermes_mcp.summary.words import split_quotes, trim_quotes
from hermes_mcp.text.language import normalize
from hermes_mcp.text.markdown import parse_narrative
from tests.support.histories import call, history, reply

LONG = 300_000


def shell(command):
    return read_call("bash", "", {"command": command}, None)


def patch(text):
    return read_call("apply_patch", "", {"input": f"*** Begin Patch\n{text}"}, None)


def finish(call):
    return read_event(call, Result(kind="result", text="Exit code: 0", ref=""))


def typed_in(text):
    [passage] = read_user_text(text)
    return passage.typed


async def summarize(messages):
    compactor = Compactor()
    await compactor.compress_context(session_id="huge", summary_tokens=2_000, **surround(messages))
    return await compactor.get_summary(session_id="huge")


@pytest.mark.parametrize("filler", ["\n", " \n", " ", "EOF", "not EOF\n", "rm inner.py\n"])
def test_commands_around_a_long_heredoc_are_read_and_its_body_is_not(filler):
    call = shell(f"cat <<'EOF' > made.txt\n{filler * LONG}.\n\tEOF\nrm old.py")
    assert finish(call).touches == [("made.txt", "created"), ("old.py", "deleted")]


@pytest.mark.parametrize("filler", ["a", "<<a ", "\n"])
def test_a_heredoc_that_never_ends_leaves_the_commands_before_it(filler):
    assert finish(shell(f"touch a.py; cat <<a{filler * LONG}.")).touches == [("a.py", "created")]


def test_a_command_that_looks_like_deeply_nested_json_is_taken_as_it_is():
    command = '["a",' + "[" * LONG
    assert find_command_line(shell(command)) == command


def test_a_diff_is_read_past_an_endless_line_that_opens_as_a_header():
    call = patch(f"--- {'a' * LONG}\n--- a/app.py\n+++ b/app.py\n")
    assert finish(call).touches == [("app.py", "edited")]


async def test_an_endless_path_in_a_patch_is_not_listed():
    text = f"\n*** Add File: /{'a/' * LONG}deep.py\n*** Add File: near.py\n"
    summary = await summarize(make_exchange("apply_patch", {"input": text}))
    assert "- near.py: created" in summary
    assert "deep.py: created" not in summary


def test_of_many_files_with_one_name_the_newest_are_kept():
    calls = [patch(f"*** Add File: /p/{number}/index.ts") for number in range(30_000)]
    files = update_files([], [(number, finish(call)) for number, call in enumerate(calls)])
    newest = range(29_000, 30_000)
    assert files == tuple(FileEntry(f"/p/{at}/index.ts", "created", calls[at].ref, at) for at in newest)


async def test_a_commit_message_is_found_after_many_that_never_end():
    unfinished = "git commit " * 350 + '-m "$(cat <<A' + "\n" * 4_000
    messages = [
        message
        for command in [*(f"{unfinished}{number}" for number in range(10)), "git commit -m 'Mend the lease'"]
        for message in make_exchange("bash", {"command": command}, "Exit code: 0")
    ]
    assert "Committed: Mend the lease" in await summarize(messages)


def test_machine_blocks_are_stripped_after_many_tags_that_are_never_closed():
    mentions = "".join(f"<ide_{number}>" for number in range(LONG))
    assert typed_in(f"{mentions}<system-reminder>Hush.</system-reminder> Go.") == f"{mentions} Go."


def test_wrapped_words_are_found_after_many_wrappers_that_are_never_closed():
    assert typed_in(f"[TASK RESUMPTION]{'<task>' * LONG}<feedback> Use tabs. </feedback>") == "Use tabs."


def test_a_slash_command_whose_arguments_never_end_is_machine_text():
    text = "<command-name>/go</command-name><command-args>" * 20_000
    assert typed_in(text) == "<command-args>" * 20_000
    assert typed_in(f"{text}</command-args>").startswith("/go ")


def test_only_our_tag_is_escaped_among_long_blanks():
    blanks = " " * LONG
    escaped = escape_structure(f"<{blanks}b> <{blanks}/context_summary>")
    assert escaped == f"<{blanks}b> &lt;{blanks}/context_summary>"


def test_the_rules_at_both_ends_of_a_huge_paste_are_quoted_with_a_gap_between():
    text = f"Never push to main.\n{'x' * 5_000_000}\nAlways run the linter."
    quotes = trim_quotes(split_quotes(text, 3, "ref:a"))
    rules = [quote for quote in quotes if "xx" not in quote.text]
    assert list(render_quotes(rules, quotes)) == [
        "- [3] Never push to main. […] Always run the linter. (whole message: ref:a)"
    ]


def test_long_texts_that_differ_only_at_the_end_have_different_keys():
    assert normalize(f"A, {'字' * LONG}一") != normalize(f"A, {'字' * LONG}二")
    assert normalize(f"A, {'字' * LONG}") == normalize(f"a; {'字' * LONG}")


def test_blank_lines_separate_entries_except_in_a_fence():
    blanks = "\n" * LONG
    parsed = parse_narrative(f"## Goal{blanks}Ship.{blanks}```sh{blanks}```\n## Blocked{blanks}")
    assert [item.text for item in parsed.narrative.items] == ["Ship.", f"```sh{blanks}```"]
    assert parsed.named == {"goal", "blocked"}


def test_a_summary_is_absorbed_past_many_tags_that_never_end():
    text = f"{'<context_summary ' * 50_000}\n## Pinned\n- Keep the port.\n</context_summary>"
    assert absorb_summary(Memory(), make_passage("summary", text)).pins == ("Keep the port.",)


def test_a_link_with_a_blank_label_is_no_statement():
    assert [said for part in split_paragraphs("See:\n[ ](/a)\nDone.") for said in part] == ["See:", "Done."]


def test_many_rollbacks_in_a_codex_log_each_take_back_their_turn():
    def say(text):
        return {"type": "response_item", "payload": {"type": "message", "role": "user", "content": text}}

    back = {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}
    records = [record for at in range(50_000) for record in (say(f"kept {at}"), say("dropped"), back)]
    assert [item["content"] for item in CODEX.read(list(CODEX.condense(records))).messages] == [
        f"kept {at}" for at in range(50_000)
    ]


async def test_a_new_to_do_list_drops_what_was_open_and_keeps_what_was_done():
    def plan(**statuses):
        todos = [{"content": f"Task {name}", "status": status} for name, status in statuses.items()]
        return make_exchange("todo", {"todos": todos})

    summary = await summarize([*plan(alpha="completed", beta="pending"), *plan(gamma="pending")])
    assert [f"Task {name}" in summary for name in ("alpha", "beta", "gamma")] == [True, False, True]


def test_results_in_reverse_order_find_their_calls():
    calls = [call("read", f"text {n}", id=f"c{n}") for n in range(60_000)]
    made, *results = history("openai", reply("", *calls))

    (step,) = parse_messages([made, *reversed(results)]).steps

    assert [result.text for _, result in step.pair_calls()] == [one.result for one in calls]
