import re

from hermes_mcp.cli.breakdown import ToolShare, list_items, sum_by_tool
from hermes_mcp.formats import parse_messages
from hermes_mcp.settings import find_database_path
from hermes_mcp.text.tokens import TokenCounter, count_tokens
from tests.support.command_line import audit, codex_log, listing, result_of, run, saved
from tests.support.logs import CodexLog


def items_in(messages):
    return list_items(parse_messages(messages).steps, TokenCounter())


def test_a_tool_is_charged_with_its_arguments_and_its_results():
    orphan = {"role": "tool", "tool_call_id": "lost", "content": "stray"}
    assert sum_by_tool(items_in([*audit(2), orphan])) == [
        ToolShare(
            "read_file",
            calls=2,
            argument_tokens=2 * count_tokens('{"path": "ledger_0.csv"}'),
            result_tokens=count_tokens(listing(0)) + count_tokens(listing(1)),
        ),
        ToolShare("(no call)", calls=0, argument_tokens=0, result_tokens=count_tokens("stray")),
    ]


def test_the_largest_item_is_named_by_its_call_and_its_step():
    messages = audit(3, result=lambda turn: "word " * (500 if turn == 1 else 5))
    largest = items_in([{"role": "system", "content": "Be brief."}, *messages])[0]
    assert (largest.label, largest.kind, largest.step) == ("read_file(ledger_1.csv)", "result", 3)


def test_the_savings_shown_are_what_the_commands_then_save(tmp_path):
    flags = (saved(tmp_path, audit()), "--tail-tokens", 1000)
    drawn = run("inspect", *flags).stdout
    assert not find_database_path().exists()
    shown = {
        name: int(n.replace(",", "")) for name, n in re.findall(r"(?m)^(\w+) +[█░]+ +([\d,]+) tokens", drawn)
    }
    pruned, compacted = result_of("prune", *flags), result_of("compress", *flags)
    assert (shown["Now"], shown["Pruned"]) == (pruned["tokens_before"], pruned["tokens_after"])
    assert abs(shown["Compacted"] - compacted["tokens_after"]) < 20  # the new session's name is random


def test_tools_past_the_last_row_are_added_up(tmp_path):
    messages = audit(12)
    for turn, reply in enumerate(messages[1:-1:2]):
        reply["tool_calls"][0]["function"]["name"] = f"tool_{turn}"
    assert re.search(r"5 others +[█░]+ +5 ", run("inspect", saved(tmp_path, messages)).stdout)


def test_a_log_is_inspected_like_a_history(tmp_path):
    drawn = run("inspect", codex_log(tmp_path)).stdout
    assert "4 messages, responses format" in drawn
    assert "shell(cat ledger_0.csv)" in drawn


def test_a_chat_without_tools_has_no_table_of_tools(tmp_path):
    drawn = run("inspect", saved(tmp_path, [{"role": "user", "content": "Hello"}])).stdout
    assert "Calls" not in drawn
    assert drawn.count("no smaller") == 2


def test_a_logs_earlier_part_is_found_in_the_listed_folders(tmp_path):
    first = CodexLog()
    first.user("Plant the quince")
    first.save(tmp_path / "moved")
    rewound = CodexLog(file_id="second", history_base=first.so_far())
    rewound.user("Plant the medlar")
    listed = {"HERMES_MCP_TRANSCRIPTS__FOLDERS": str(tmp_path / "moved")}
    assert "quince" in str(result_of("prune", rewound.save(tmp_path / "other"), env=listed)["messages"])
