"""Over many rounds, a summary neither swells nor decays, whatever the model's habits."""

import pytest

from hermes_mcp.text.tokens import count_tokens
from tests.summarizers.histories import section, turn, turns, user
from tests.support.scripted_model import PROVIDERS, summary


async def run_rounds(compress, count, opening=(), **arguments):
    """The two SDKs take turns."""
    messages, results = list(opening), []
    for number in range(1, count + 1):
        provider = PROVIDERS[number % 2]
        results.append(await compress([*messages, *turn(number, checks=2)], provider, **arguments))
        messages = results[-1].messages
    assert {result.method for result in results} == {"model"}
    return [result.summary for result in results]


@pytest.fixture
def second_round(model, compress):
    async def run(first, second):
        model.script = lambda request: first
        await compress(turns(1))
        model.script = lambda request: second(request.entries)
        return (await compress(turns(2))).summary

    return run


async def test_a_model_that_only_appends_swells_neither_summary_nor_request(model, compress):
    sections = {"done": [], "decisions": [], "context": []}

    def appends(request):
        number = len(model.requests)
        for name, entries in sections.items():
            entries += [
                f"In round {number}, {name} entry {n} was written at some length, {'and so on ' * 9}"
                for n in (1, 2)
            ]
        return summary(**sections, next_steps=f"Audit shard {number + 1}")

    model.script = appends
    summaries = await run_rounds(compress, 50, summary_tokens=2_000)

    assert max(map(count_tokens, summaries)) <= 2_000
    assert model.requests[-1].prompt_tokens < 1.05 * model.requests[39].prompt_tokens
    assert "Finish the scripted task" in section(summaries[-1], "Goal")
    assert "Audit shard 51" in section(summaries[-1], "Next Steps")
    for heading in ("Done", "Key Decisions", "Critical Context"):
        assert "In round 50," in section(summaries[-1], heading)


async def test_a_model_that_forgets_loses_nothing_of_the_past(model, compress):
    def forgets(request):
        n = len(model.requests)
        goal = "Audit billing" if n == 1 else ""
        return summary(
            goal=goal, done=f"Shard {n} balances", decisions=f"Shard {n} uses cents", blocked=f"Lock {n}"
        )

    model.script = forgets
    last = (await run_rounds(compress, 50))[-1]

    assert section(last, "Goal") == "- Audit billing"
    assert section(last, "Blocked") == "- Lock 50"
    assert section(last, "Done") == "\n".join(f"- Shard {n} balances" for n in range(1, 51))
    assert section(last, "Key Decisions") == "\n".join(f"- Shard {n} uses cents" for n in range(1, 51))


@pytest.mark.parametrize(
    "rule", ["Never touch the production database.", "本番のデータベースには絶対に触らないでください。"]
)
async def test_a_rule_outlives_a_model_that_never_mentions_it(compress, rule):
    summaries = await run_rounds(compress, 10, opening=[*turn(0), user(rule)])
    assert all(rule in text for text in summaries)


async def test_entries_are_kept_and_retired_by_number(second_round):
    first = summary(decisions=["Use SQLite", "Use cents"], next_steps=["Add an index", "Write docs"])
    text = await second_round(
        first,
        lambda numbers: summary(
            decisions="Moved to PostgreSQL for replicas",
            keep=numbers["Write docs"],
            retire=f"{numbers['Use SQLite']} (2 replicas need more)",
        ),
    )
    assert section(text, "Key Decisions") == "- Use cents\n- Moved to PostgreSQL for replicas"
    assert section(text, "Next Steps") == "- Write docs"
    assert "@" not in text


@pytest.mark.parametrize("remark", [" (see {})", ": replaced by {}", " - {} says it better"])
async def test_a_number_in_a_remark_retires_nothing(second_round, remark):
    text = await second_round(
        summary(decisions=["Use floats", "Use cents"]),
        lambda n: summary(retire=f"- {n['Use floats']}{remark.format('entry ' + n['Use cents'])}"),
    )
    assert section(text, "Key Decisions") == "- Use cents"


async def test_a_new_note_on_a_file_replaces_the_old_however_the_path_is_spelt(second_round):
    text = await second_round(
        summary(files="/srv/app/tax.py: rounds down"), lambda n: summary(files="app/tax.py: rounds to even")
    )
    assert ("rounds to even" in text, "rounds down" in text) == (True, False)


async def test_numbers_in_place_of_bullets_keep_those_entries(second_round):
    text = await second_round(
        summary(blocked=["Disk full", "No VPN"]), lambda n: summary(blocked=n["No VPN"])
    )
    assert section(text, "Blocked") == "- No VPN"


async def test_a_model_cannot_wipe_the_past(second_round):
    decisions = [f"Ledger {n} stays in cents" for n in range(8)]
    text = await second_round(summary(decisions=decisions), lambda numbers: summary(retire="@1-99"))
    assert all(decision in text for decision in decisions)


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("Chose SQLite because it needs no server", "SQLite was chosen because no server is needed", True),
        (
            "Raised the timeout to 120 s in client.py",
            "In `client.py`, timeout raised to 120 s; tests pass",
            True,
        ),
        ("金額は整数で保存すると決めた", "金額は整数で保存することに決めた", True),
        ("Added tests for the login page", "Added tests for the signup page", False),
        (
            "Added browser tests covering every error state of the customer portal's login page",
            "Added browser tests covering every error state of the customer portal's signup page",
            False,
        ),
        ("The user forbade pushing to main", "The user allowed pushing to main", False),
        (
            "Migrated the customer billing tables of shard 7",
            "Migrated the customer billing tables of shard 8",
            False,
        ),
        ("Removed unused imports from the API package", "Removed unused imports from the CLI package", False),
        ("Fixed the rounding of amounts in tax.py", "Fixed the rounding of amounts in fee.py", False),
    ],
)
async def test_a_reworded_entry_replaces_its_original_but_a_similar_one_does_not(
    second_round, old, new, is_same
):
    text = await second_round(summary(done=old), lambda numbers: summary(done=new))
    assert section(text, "Done") == (f"- {new}" if is_same else f"- {old}\n- {new}")


async def test_a_section_that_the_model_calls_unchanged_stays(second_round):
    first = summary(goal="Migrate billing", blocked="No credentials")
    text = await second_round(
        first, lambda _: summary(goal="Unchanged.", blocked="(no change)", done="Shard 2")
    )
    assert "Migrate billing" in text
    assert "No credentials" in text
    assert "nchanged" not in text
