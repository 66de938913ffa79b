"""The caller's own hand-off as the narrative."""

import pytest

from hermes_mcp.errors import NotFoundError
from hermes_mcp.text.tokens import count_tokens
from tests.summarizers.histories import assert_valid, section, turns
from tests.support.scripted_model import Fail, summary


@pytest.fixture
def hand_off(compactor_for):
    """Store notes, and return the summary that a new chat would load."""

    async def run(notes, **arguments):
        compactor = compactor_for()
        result = await compactor.compress_context(session_id="audit", notes=notes, **arguments)
        assert (result.status, result.method, result.usage) == ("saved", "notes", None)
        return await compactor.get_summary(session_id="audit")

    return run


def decisions(name, tokens):
    """Entries that come to just under `tokens` as notes."""
    entries = [f"Ledger {name}{n} stays in cents, since floats drifted there" for n in range(tokens // 10)]
    while count_tokens(summary(decisions=entries)) > tokens:
        del entries[-5:]
    return entries


async def test_three_hand_offs_lose_no_decision_and_ask_no_model(model, hand_off):
    choices = ["Store cents, since floats drift", "Retry twice", "Log in UTC"]
    for number, choice in enumerate(choices):
        text = await hand_off(summary(decisions=choice, next_steps=f"Start stage {number}"))

    assert section(text, "Key Decisions") == "\n".join(f"- {choice}" for choice in choices)
    assert section(text, "Next Steps") == "- Start stage 2"
    assert not model.requests


async def test_three_long_hand_offs_lose_no_decision(hand_off):
    rounds = [decisions(name, 2_500) for name in "abc"]
    for entries in rounds:
        text = await hand_off(summary(decisions=entries))
    assert all(entry in text for entries in rounds for entry in entries)


async def test_sections_that_the_notes_do_not_name_stay(hand_off):
    await hand_off(summary(goal="Audit billing", blocked="No VPN"))
    text = await hand_off("## Next Steps\n- Ask for access")
    assert (section(text, "Goal"), section(text, "Blocked")) == ("- Audit billing", "- No VPN")


async def test_plain_prose_adds_up(hand_off):
    await hand_off("We chose cents.\n\nThe VPN is slow.")
    text = await hand_off("Refunds come next.")
    assert section(text, "Critical Context") == "- We chose cents.\n- The VPN is slow.\n- Refunds come next."


async def test_notes_as_an_editor_saves_them_give_the_same_summary(compactor_for):
    plain = "## Goal\n- Audit billing\n## Key Decisions\n- Use cents"
    compactor, bodies = compactor_for(), []
    for name, notes in (("one", plain), ("two", "\ufeff" + plain.replace("\n", "\r\n\r\n"))):
        await compactor.compress_context(session_id=name, notes=notes)
        bodies.append((await compactor.get_summary(session_id=name)).partition("## Goal")[2])
    assert bodies[0] == bodies[1]


async def test_notes_on_the_newest_version_replace_it_and_the_old_stay_searchable(hand_off, compactor_for):
    await hand_off(summary(decisions="Use marmalade"))
    text = await hand_off(summary(decisions="Use cents"), base_version=1)
    assert section(text, "Key Decisions") == "- Use cents"
    assert "Use marmalade" in await compactor_for().recall(query="marmalade", session_id="audit")


async def test_notes_on_an_older_version_are_added_with_a_warning(hand_off, compactor_for):
    await hand_off(summary(decisions="Use cents"))
    await hand_off(summary(decisions="Retry twice"))
    compactor = compactor_for()
    result = await compactor.compress_context(
        session_id="audit", notes=summary(decisions="Log in UTC"), base_version=1
    )
    assert [warning.code for warning in result.warnings] == ["stale_base_version"]
    text = await compactor.get_summary(session_id="audit")
    assert section(text, "Key Decisions") == "- Use cents\n- Retry twice\n- Log in UTC"


async def test_notes_on_a_version_that_does_not_exist_are_refused(hand_off):
    await hand_off("We chose cents.")
    with pytest.raises(NotFoundError, match="`base_version` is 7"):
        await hand_off("We chose floats.", base_version=7)


async def test_the_same_notes_twice_make_one_version(hand_off):
    assert await hand_off("We chose cents.") == await hand_off("We chose cents.")


@pytest.mark.parametrize("earlier", [0, 6_000])
async def test_8000_tokens_of_notes_are_kept_whole(hand_off, earlier):
    await hand_off(summary(decisions=decisions("old", earlier) if earlier else "Use cents"))
    entries = decisions("new", 8_000)
    text = await hand_off(summary(decisions=entries))
    assert all(entry in text for entry in entries)


async def test_one_paragraph_of_8000_tokens_is_kept_whole(hand_off):
    paragraph = ". ".join(decisions("new", 7_990))
    assert paragraph in await hand_off(paragraph)


async def test_of_longer_notes_the_start_stays_and_the_rest_is_searchable(hand_off, compactor_for):
    entries = [*decisions("new", 12_000), "Use marmalade"]
    text = await hand_off(summary(decisions=entries, next_steps="Start on refunds"))
    assert entries[0] in text
    assert "more items" in section(text, "Key Decisions")
    assert "Use marmalade" in await compactor_for().recall(query="marmalade", session_id="audit")


async def test_notes_beside_a_history_stand_in_for_the_model_with_the_ledger_on_top(model, compress):
    entries = decisions("new", 8_000)
    result = await compress(turns(8), notes=summary(decisions=entries))

    assert (result.status, result.method, model.requests) == ("compacted", "notes", [])
    assert all(entry in result.summary for entry in entries)
    assert "audit shard-1 of" in section(result.summary, "User's Words")
    assert_valid(result)


async def test_the_model_updates_what_notes_began(model, hand_off, compress):
    await hand_off(summary(decisions="Use cents"))
    result = await compress(turns(2))
    assert "Use cents" in model.requests[0].tagged("summary")
    assert (result.method, section(result.summary, "Key Decisions")) == ("model", "- Use cents")


async def test_notes_given_after_a_fallback_outlive_its_upgrade(model, hand_off, compress):
    model.script = lambda request: Fail(401)
    await compress(turns(1))
    await hand_off(summary(decisions="Use cents"))
    model.script = lambda request: summary()
    result = await compress(turns(2))

    assert "RESULT-1-0" in model.requests[-1].material
    assert (result.method, section(result.summary, "Key Decisions")) == ("model", "- Use cents")


async def test_notes_from_claude_code_are_not_mixed_with_extracted_entries(model, compress):
    model.script = lambda request: Fail(401)
    assert "\n- [" in (await compress(turns(2))).summary.partition("## User's Words")[0]
    messages = [{"role": role, "text": f"{role} {'says so. ' * 2_000}"} for role in ("user", "assistant")]
    result = await compress(messages, format="claude-code", notes="We chose cents.")
    assert "\n- [" not in result.summary.partition("## User's Words")[0]
    assert section(result.summary, "Critical Context") == "- We chose cents."


async def test_8000_tokens_of_notes_on_files_are_kept_whole(hand_off):
    files = [f"src/ledger_{n}.py: {decisions(str(n), 260)[0]}" for n in range(250)]
    files.append(f"src/tax.py: {'. '.join(decisions('tax', 400))}")
    text = await hand_off(summary(files=files))
    assert [file for file in files if file.partition(": ")[2] not in text] == []
