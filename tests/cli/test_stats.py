import pytest

from hermes_mcp.model.figures import Figures, name_day
from hermes_mcp.settings import find_database_path
from hermes_mcp.store import open_database
from tests.support.command_line import MARKUP_AND_CODES, result_of, run
from tests.support.stored import put


def add(owner, session_id, days_ago, removed):
    store = open_database().open_store(owner)
    put(store, session_id, "text")
    counts = Figures(1, 0, 0, 1, removed, 30, 4, 1)
    store.add_figures(session_id, name_day(days_ago), counts)


@pytest.fixture
def filled():
    for row in [("local", "work", 0, 1_000), ("local", "work", 6, 3_000), ("token:ada", "work", 0, 8_000)]:
        add(*row)
    add("local", "old", 30, 50_000)


def removed(rows, *keys):
    return [(*(row[key] for key in keys), row["tokens_removed"]) for row in rows]


def test_json_has_the_same_figures_by_day_session_and_owner(filled):
    stats = result_of("stats")
    assert (stats["since"], stats["total"]) == (name_day(29), vars(Figures(3, 0, 0, 3, 12_000, 90, 12, 3)))
    assert removed(stats["days"], "day") == [(name_day(6), 3_000), (name_day(), 9_000)]
    assert removed(stats["sessions"], "owner", "session_id") == [
        ("ada", "work", 8_000),
        (None, "work", 4_000),
    ]
    assert removed(stats["owners"], "owner") == [("ada", 8_000), (None, 4_000)]
    assert stats["owners"][1]["stored_bytes"] == open_database().open_store().measure_bytes() > 0


@pytest.mark.parametrize(
    ("flags", "tokens"),
    [("--days 6", 9_000), ("--days 7", 12_000), ("--days 31 --session old", 50_000), ("--owner ada", 8_000)],
)
def test_flags_narrow_it(filled, flags, tokens):
    assert result_of("stats", *flags.split())["total"]["tokens_removed"] == tokens


def test_a_deleted_session_keeps_its_figures_and_loses_its_name(filled):
    run("sessions", "delete", "work", "--owner", "ada")
    assert removed(result_of("stats", "--owner", "ada")["sessions"], "session_id") == [(None, 8_000)]


def test_bars_are_in_proportion_and_no_figure_is_cut(filled):
    for number in range(12):
        add("local", f"{MARKUP_AND_CODES.split(chr(27))[0]} \x9b2J {number}", 40, 123_456_789)
    day = {line.split()[0]: line for line in run("stats").stdout.splitlines() if line.startswith("2")}
    assert day[name_day()].count("█") == 3 * day[name_day(6)].count("█") > 0
    assert day[name_day()].split()[2:] == ["9,000", "68", "2", "2"]
    drawn = run("stats", "--days", "50").stdout
    assert "1,481,481,468" in drawn and "5 more" in drawn and "[red]" in drawn and "\x9b" not in drawn


def test_a_narrow_terminal_keeps_the_days_and_the_figures(filled):
    rows = [line.split() for line in run("stats", env={"COLUMNS": "44"}).stdout.splitlines()]
    assert [name_day(), "9,000", "68", "2", "2"] in rows


def test_an_empty_store_says_so_and_is_not_created():
    assert "Nothing was compacted" in run("stats").stderr
    assert result_of("stats")["days"] == [] and not find_database_path().exists()
