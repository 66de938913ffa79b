import json
from dataclasses import replace

import pytest

from hermes_mcp.errors import NotFoundError
from hermes_mcp.text.tokens import count_tokens
from tests.support.histories import call, filler, history, reply, summaries_in, system, user, work
from tests.support.scripted_model import Fail, summary
from tests.support.validity import faults

REQUEST = user("Find out why the importer drops rows.")


def codes(result):
    return [warning.code for warning in result.warnings]


def lineage(result):
    return result.version, result.parent_version


async def test_conversations_without_an_id_never_mix(compress, format):
    opening = [REQUEST, *work(10)]
    first = await compress(history(format, *opening, user("Use the Kestrel account."), *work(5, start=10)))

    second = await compress(history(format, *opening, user("Use the Osprey account."), *work(5, start=10)))

    assert first.session_id != second.session_id
    assert lineage(second) == (1, None)
    assert "Kestrel" not in second.summary


@pytest.mark.parametrize("session_id", ["plain", 'a "quoted" <id> & 名前'])
async def test_the_marker_names_the_session(compress, format, session_id):
    first = await compress(history(format, REQUEST, *work(10)), session_id=session_id)

    second = await compress([*first.messages, *history(format, *work(10, start=10))])

    assert (second.session_id, lineage(second), second.warnings) == (session_id, (2, 1), [])


async def test_the_same_call_twice_asks_the_model_once(model, compress, format):
    arguments = {"session_id": "s", "focus": "rows", "pin": ["Never drop the table."]}

    first = await compress(history(format, REQUEST, *work(10, thinking="Hm.")), **arguments)
    second = await compress(history(format, REQUEST, *work(10, thinking="Hm.")), **arguments)

    assert second.to_dict() == {**first.to_dict(), "usage": None, "is_replay": True}
    assert len(model.requests) == 1


async def test_another_focus_reads_the_same_history_again(model, compress):
    messages = history("openai", REQUEST, *work(10))
    await compress(messages, session_id="s")

    results = [await compress(messages, session_id="s", focus="the cursor code") for _ in range(2)]

    assert [(result.version, result.warnings) for result in results] == [(2, []), (2, [])]
    assert len(model.requests) == 2
    assert "# part 3\n" in model.requests[1].material


@pytest.mark.parametrize("tail_tokens", [0, 1_000, 20_000])
async def test_our_own_output_is_unchanged(compress, format, tail_tokens):
    messages = history(
        format, REQUEST, *work(60, thinking="Hm."), reply(thinking="Cut short."), user("Go on.")
    )
    first = await compress(messages, tail_tokens=tail_tokens)

    second = await compress(first.messages, tail_tokens=tail_tokens)

    assert (second.status, second.reason, second.version) == ("unchanged", "already_compacted", 1)
    assert second.messages == first.messages


@pytest.mark.parametrize("resends_all", [False, True])
async def test_a_turn_that_the_tail_has_room_for_makes_no_version(compress, format, resends_all):
    messages, turn = history(format, REQUEST, *work(20)), history(format, reply("Nearly there."))
    first = await compress(messages, session_id="s")

    second = await compress([*(messages if resends_all else first.messages), *turn], session_id="s")

    assert (second.version, second.messages) == (1, [*first.messages, *turn])


async def test_the_full_and_the_compacted_history_lead_to_the_same_summary(compress, format):
    before, later = history(format, REQUEST, *work(10)), history(format, user("Go on."), *work(10, start=10))
    await compress(before, session_id="a")
    first = await compress(before, session_id="b")

    full = await compress([*before, *later], session_id="a")
    short = await compress([*first.messages, *later], session_id="b")

    assert full.summary.replace('"a"', '"b"') == short.summary
    assert full.messages[1:] == short.messages[1:]


async def test_system_text_cache_marks_thinking_and_stubs_do_not_hide_what_is_covered(model, compress, prune):
    await compress(
        history("anthropic", system("Monday."), REQUEST, *work(10, thinking="Hm.")), session_id="s"
    )
    messages = (await prune(history("anthropic", system("Tuesday."), REQUEST, *work(30)))).messages
    messages[1]["content"] = [{"type": "text", "text": REQUEST.text, "cache_control": {"type": "ephemeral"}}]

    result = await compress(messages, session_id="s")

    assert (lineage(result), result.warnings) == ((2, 1), [])
    assert "# part 3\n" not in model.requests[1].material


async def test_a_longer_tail_does_not_have_steps_read_twice(model, compress):
    await compress(history("openai", REQUEST, *work(20)), session_id="s")

    longer = await compress(history("openai", REQUEST, *work(20)), session_id="s", tail_tokens=4_000)
    await compress([*longer.messages, *history("openai", *work(20, start=20))])

    assert longer.messages[2:] == history("openai", *work(9, start=11))
    assert sum("# part 15\n" in request.material for request in model.requests) == 1


@pytest.mark.parametrize("edited", [0, 1, 2])
async def test_an_edit_to_what_is_covered_starts_again_with_a_warning(compress, format, edited):
    turns = [REQUEST, reply("On it."), user("Look at March."), *work(10)]
    turns[edited] = replace(turns[edited], text="Use the Kestrel account.")
    await compress(history(format, *turns), session_id="s")
    turns[edited] = replace(turns[edited], text="Use the Osprey account.")

    result = await compress(history(format, *turns), session_id="s")

    assert (lineage(result), codes(result)) == ((2, None), ["history_diverged"])
    assert "Kestrel" not in result.summary


async def test_a_rewind_continues_from_the_last_version_that_matches(compress, format):
    shared = [REQUEST, *work(10)]
    await compress(history(format, *shared), session_id="s")
    abandoned = history(format, *shared, user("Try Kestrel."), *work(10, start=10))
    await compress(abandoned, session_id="s", pin=["Never drop the table."])

    result = await compress(
        history(format, *shared, user("Try Osprey."), *work(10, start=30)), session_id="s"
    )

    assert (lineage(result), codes(result)) == ((3, 1), ["history_diverged"])
    assert "Kestrel" not in result.summary
    assert "Never drop the table." in result.summary


async def test_a_rewind_to_the_cut_is_compacted_anew_so_that_it_can_go_on(compress, format):
    shared, answer = [REQUEST, *work(10)], reply("The parser skips short rows.")
    budgets = {"session_id": "s", "tail_tokens": 10, "trigger_tokens": 4_000}
    await compress(history(format, *shared, answer, user("Try Kestrel.")), **budgets)

    result = await compress(history(format, *shared, answer), **budgets)

    assert (result.status, lineage(result)) == ("compacted", (2, 1))
    assert not faults(result.messages + history(format, user("Try Osprey.")), format)


async def test_a_new_chat_updates_the_newest_summary_though_its_host_opens_it_the_same_way(compress, format):
    host = [
        user("# AGENTS.md instructions\nUse tabs."),
        user("<environment_context>/app</environment_context>"),
    ]
    await compress(history(format, *host, REQUEST, *work(10)), session_id="s")

    result = await compress(history(format, *host, user("Add a test."), *work(10, start=10)), session_id="s")

    assert (lineage(result), result.warnings) == ((2, 1), [])
    assert REQUEST.text in result.summary


@pytest.mark.parametrize("resent", [0, 1])
async def test_the_first_tail_is_summarized_once_even_if_only_new_turns_follow(
    model, compress, format, resent
):
    tail = [reply("The staging port is 59173.", call("ls", "a.py")), reply("The replica is Osprey.")]
    await compress(history(format, REQUEST, *work(10), *tail), session_id="s")
    await compress(pin=["Use tabs."], session_id="s")

    await compress(history(format, *tail[2 - resent :], user("Go on."), *work(10, start=10)), session_id="s")

    assert [model.requests[1].material.count(text) for text in ("59173", "Osprey", "# part 9\n")] == [1, 1, 1]


async def test_a_conversation_keeps_its_step_numbers_when_it_comes_as_a_file_and_then_as_messages(
    compress, tmp_path
):
    messages = history("openai", REQUEST, *work(5), user("Only look at March."), *work(10, start=5))
    (tmp_path / "chat.json").write_text(json.dumps(messages))
    await compress(transcript=str(tmp_path / "chat.json"), session_id="s")

    result = await compress(messages, session_id="s")

    assert result.summary.partition("## User's Words")[2].count("Only look at March.") == 1
    assert "[7] Only look at March." in result.summary


async def test_a_pin_on_our_own_output_is_saved_for_the_next_summary(compress):
    first = await compress(history("openai", REQUEST, *work(10)))

    pinned, again = [await compress(first.messages, pin=["Use tabs."]) for _ in range(2)]
    later = await compress([*first.messages, *history("openai", *work(10, start=10))])

    assert (pinned.status, pinned.version, pinned.messages) == ("saved", 2, first.messages)
    assert (again.status, again.version) == ("saved", 2)
    assert (lineage(later), later.warnings) == ((3, 2), [])
    assert "Use tabs." in later.summary


async def test_a_few_new_turns_add_to_the_summary_and_do_not_shrink_it(compactor, compress):
    first = await compress(history("openai", REQUEST, *work(60)), session_id="s")
    turns = history("openai", user("Always use the Osprey account."), *work(4, start=60, tokens=100))

    results = [await compress(turns, session_id="s") for _ in range(2)]

    stored = await compactor.get_summary(session_id="s")
    assert [(r.status, r.messages, r.version) for r in results] == [("saved", turns, 2)] * 2
    assert "Osprey" in stored
    assert count_tokens(stored) >= count_tokens(first.summary)


@pytest.mark.parametrize("session_id", [None, "another"])
async def test_a_summary_that_the_store_does_not_know_is_carried_forward(compress, format, session_id):
    turns = [user("Never touch the Kestrel tables."), *work(5), REQUEST, *work(5, start=5)]
    lost = await compress(
        history(format, *turns), notes="## Done\n- Traced it to lot 4471", pin=["Use tabs."], dry_run=True
    )

    result = await compress([*lost.messages, *history(format, *work(10, start=10))], session_id=session_id)

    assert summaries_in(result.messages) == [result.summary]
    for kept in ("Never touch the Kestrel tables.", "lot 4471", "## Pinned\n- Use tabs.", "part_2.py"):
        assert kept in result.summary


async def test_a_summary_merged_with_the_next_message_is_still_known(compress):
    first = await compress(history("anthropic", REQUEST, *work(10)))
    merged = {"role": "user", "content": f"{first.summary}\n\n{REQUEST.text}"}

    result = await compress([merged, *first.messages[2:], *history("anthropic", *work(10, start=10))])

    assert (lineage(result), result.warnings) == ((2, 1), [])
    assert result.messages[1:] == history("anthropic", REQUEST, *work(2, start=18))


async def test_a_fallback_is_upgraded_once_the_model_answers(model, compress):
    messages = history("openai", REQUEST, *work(10))
    model.script = lambda request: Fail(401)
    failed = [await compress(messages, session_id="s") for _ in range(2)]
    model.script = lambda request: summary()

    upgraded = [await compress(messages, session_id="s") for _ in range(2)]

    assert [(r.version, r.method, codes(r)) for r in failed] == [(1, "extractive", ["summarizer_failed"])] * 2
    assert [(r.version, r.method, codes(r)) for r in upgraded] == [(2, "model", [])] * 2
    assert "# part 3\n" in model.requests[-1].material


async def test_notes_alone_are_saved_with_a_receipt(compactor, compress):
    first, again = [await compress(notes="The importer drops lot 4471.", session_id="s") for _ in range(2)]

    assert (first.status, first.method, first.version) == ("saved", "notes", 1)
    assert (first.messages, first.summary, first.tokens_after) == (None, None, None)
    assert "continue s" in first.next_step
    assert again == first
    assert "lot 4471" in await compactor.get_summary(session_id="s")


async def test_notes_stand_in_for_the_summarizer(model, compress, format):
    result = await compress(history(format, REQUEST, *work(10)), notes="## Goal\nSave lot 4471")

    assert (result.status, result.method, model.requests) == ("compacted", "notes", [])
    assert "Save lot 4471" in result.summary and "part_2.py" in result.summary


@pytest.mark.parametrize(("base_version", "kept"), [(None, "Done Decisions Context Goal"), (1, "")])
async def test_notes_add_to_the_record_and_replace_the_rest(compactor, compress, base_version, kept):
    headings = ["Done", "Key Decisions", "Critical Context", "Next Steps", "In Progress"]
    old, new = ("\n".join(f"## {h}\n- {age} {h.split()[-1]}" for h in headings) for age in ("old", "new"))
    await compress(notes=f"## Goal\n- old Goal\n{old}", session_id="s")

    await compress(notes=new, session_id="s", base_version=base_version)

    lines = (await compactor.get_summary(session_id="s")).splitlines()
    assert {line.removeprefix("- old ") for line in lines if "- old " in line} == set(kept.split())
    assert sum("- new " in line for line in lines) == 5
    assert "old Steps" in await compactor.recall(query="old Steps", session_id="s")


async def test_long_notes_are_kept_whole(compactor, compress):
    lines = filler(7_000).splitlines()

    await compress(notes="\n".join(f"- {line}" for line in lines), session_id="s")

    stored = await compactor.get_summary(session_id="s")
    assert all(line in stored for line in lines)


async def test_a_pin_stands_in_every_summary_until_it_is_removed(compress, format):
    result = await compress(history(format, REQUEST, *work(10)), pin=["Never drop the table."])
    pinned = []

    for round, unpin in enumerate([None, ["no such pin"], ["Never drop the table."]], 1):
        messages = [*result.messages, *history(format, *work(10, start=10 * round))]
        result = await compress(messages, unpin=unpin, summary_tokens=300)
        pinned.append(("Never drop the table." in result.summary, codes(result)))

    assert pinned == [(True, []), (True, ["not_pinned"]), (False, [])]


async def test_a_dry_run_calls_no_model_and_writes_nothing(model, compactor, compress, prune, tmp_path):
    messages = history("openai", REQUEST, *work(10))

    compacted = await compress(messages, session_id="s", pin=["Use tabs."], dry_run=True)
    saved = await compress(notes="Lot 4471.", session_id="s", dry_run=True)
    pruned = await prune(messages, session_id="s", dry_run=True)

    assert (compacted.status, pruned.status, model.requests) == ("compacted", "pruned", [])
    assert saved.next_step.startswith("Nothing was stored")
    assert list((tmp_path / "state").glob("*")) == []
    with pytest.raises(NotFoundError, match="no session"):
        await compactor.get_summary(session_id="s")
