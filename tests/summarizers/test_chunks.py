import pytest

from hermes_mcp.formats import parse_messages
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.llm.chunks import split_chunks
from tests.summarizers.histories import assistant, exchange, turns, user


def chunks(messages, room=50_000, **settings):
    return split_chunks(parse_messages(messages).steps, 7, room, SummarizerSettings(**settings))


def test_each_entry_names_its_step_and_its_source():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    [chunk] = chunks(
        [
            user([{"type": "text", "text": "Fix it.\nQuickly."}, picture]),
            user("<system-reminder>Be brief</system-reminder>"),
            *exchange("terminal", {"command": "git status"}, "M a.py\nM b.py"),
            assistant("Two files."),
            exchange("edit", {"path": "a.py", "text": "pass"}, "")[0],
        ]
    )
    assert chunk.text.splitlines() == [
        "[7] USER: Fix it.",
        "  Quickly.",
        "[7] HOST: (an image or a file)",
        "[8] HOST: <system-reminder>Be brief</system-reminder>",
        "[9] TOOL terminal(git status) → M a.py",
        "  M b.py",
        "[10] ASSISTANT: Two files.",
        "[11] TOOL edit(path=a.py, text=pass) → (no result)",
    ]


def test_long_arguments_and_results_keep_their_ends_within_the_settings():
    history = exchange("write", {"content": "x" * 9_000, "path": "src/last.py"}, f"START{'y' * 9_000}END")
    for settings, arguments, results in (
        ({"argument_chars": 500, "result_chars": 3_000}, 500, 3_000),
        ({"argument_chars": 99, "result_chars": 50}, 99, 50),
    ):
        [chunk] = chunks(history, **settings)
        assert all(text in chunk.text for text in ("path=src/last.py", "→ START", "END"))
        assert arguments - 40 < chunk.text.count("x") <= arguments
        assert results - 40 < chunk.text.count("y") <= results


@pytest.mark.parametrize("count", [1, 3, 30])
def test_many_long_edits_do_not_push_out_the_path(count):
    path = "/srv/billing/services/reconciliation/ledgers/monthly/rounding.py"
    edits = [{"old": "a\n" * 400, "new": "b\n" * 400}] * count
    [chunk] = chunks(exchange("edit", {"edits": edits, "path": path, "why": "c " * 400}, "Done."))
    assert path in chunk.text


def test_a_repeated_result_is_shown_once():
    output = "a line\n" * 50 + "MIDDLE\n" + "a line\n" * 50
    [chunk] = chunks([*exchange("test", {}, output, "1"), *exchange("test", {}, output, "2")])
    assert chunk.text.count("MIDDLE") == 1
    assert "(same as in step 7)" in chunk.text


def test_chunks_stay_the_same_when_the_history_grows():
    before = chunks(turns(5), room=2_000)
    assert len(before) > 5
    assert chunks(turns(9), room=2_000)[: len(before) - 1] == before[:-1]
