import json
from itertools import islice, product

from hermes_mcp.text.tokens import count_tokens
from tests.support.histories import call, reply, user, work
from tests.support.summaries import section, summarize


def module(name, functions):
    endings = islice(product("ghijklmnopqrstuvwxyz", repeat=2), functions)
    return "\n".join(f"def {name}_helper_{''.join(ending)}(rows): ..." for ending in endings)


async def test_names_are_grouped_under_where_they_came_from():
    summary = await summarize(
        user("Look around."),
        reply("", call("read", "class RetryPolicy:\n  url = 'https://example.test/v2'", path="lib/retry.py")),
        reply(
            "",
            call("write", "ok", path="lib/limits.py", content="MAX_BATCH = 250\ndef next_batch(size): ..."),
        ),
        reply("", call("bash", "done", command="just migrate-dev 2>&1 | tail -5")),
        *work(5),
    )
    lines = dict(line[2:].split(": ", 1) for line in section(summary, "Index").splitlines())
    assert set(lines["retry.py"].split()) == {"RetryPolicy", "https://example.test/v2"}
    assert "MAX_BATCH = 250" in lines["limits.py"]
    assert lines["commands"] == "`just migrate-dev`"


async def test_a_hosts_colours_and_its_report_of_a_compaction_are_no_names():
    hook = "PreCompact [/opt/tools/bin/python -m hermes_mcp hook] completed successfully"
    summary = await summarize(
        user("Look around."),
        reply("Looking."),
        user(f"<local-command-stdout>\x1b[2mCompacted \x1b[22m\n{hook}</local-command-stdout>"),
        user("<local-command-stdout>Set model to \x1b[1mopus_large\x1b[22m</local-command-stdout>"),
        *work(5),
    )
    assert "- from the host: opus_large\n" in section(summary, "Index")


async def test_orders_dates_and_amounts_keep_the_names_of_their_fields():
    record = {"note": "x" * 600, "order_id": "#W5521907", "delivery": "2031-04-17", "refund": 129.95}
    lookup = call("get_order", json.dumps(record), customer="ines")
    index = section(await summarize(user("Where is my order?"), reply("", lookup), *work(5)), "Index")
    assert all(pair in index for pair in ("order_id=#W5521907", "delivery=2031-04-17", "refund=129.95"))


async def test_what_the_agent_used_outranks_what_scrolled_past_and_the_index_keeps_to_its_third():
    summary = await summarize(
        user("Tidy up."),
        reply("", call("grep", "none", pattern="legacy_tax_table")),
        reply("", call("read", module("stale", 300), path="stale.py")),
        *work(40, tokens=50),
        reply("", call("read", module("fresh", 30), path="fresh.py")),
        *work(2, start=50),
        summary_tokens=2_000,
    )
    index = section(summary, "Index")
    assert "legacy_tax_table" in index
    assert index.count("fresh_helper") == 30
    assert index.count("stale_helper") < 300
    assert count_tokens(index) <= 2_000 / 3


async def test_the_index_does_not_repeat_the_tail():
    summary = await summarize(
        user("Compare."),
        reply("", call("read", "shared_name and only_before", path="a.py")),
        *work(5),
        reply("", call("read", "shared_name", path="b.py")),
        tail_tokens=100,
    )
    assert "only_before" in section(summary, "Index")
    assert "shared_name" not in summary


async def test_of_a_column_of_ids_only_a_few_stay_beside_those_that_were_used():
    column = "\n".join(f"evt_{n * 7919:08x} delivered" for n in range(1, 200))
    summary = await summarize(
        user("Find the duplicate."),
        reply("", call("read", column, path="events.log")),
        reply("", call("grep", "twice", pattern=f"evt_{50 * 7919:08x}")),
        *work(5),
    )
    assert f"evt_{50 * 7919:08x}" in section(summary, "Index")
    assert section(summary, "Index").count("evt_") == 10


async def test_amounts_stay_whole_however_they_are_punctuated():
    record = json.dumps({"note": "x" * 600, "total": "$1,250.00", "tax": "1.212,40 €"}, ensure_ascii=False)
    letter = call("read", "We owe 4,200 EUR, or $12,500.75 with fees.", path="letter.txt")
    summary = await summarize(user("Add up."), reply("", call("invoice", record, id="A1"), letter), *work(5))
    index = section(summary, "Index")
    assert all(text in index for text in ("total=$1,250.00", "tax=1.212,40 €", "4,200 EUR", "$12,500.75"))
