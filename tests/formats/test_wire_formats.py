import pytest

from hermes_mcp import Compactor
from hermes_mcp.formats import parse_messages
from hermes_mcp.model.memory import make_outline, rebuild_step
from tests.support.histories import FORMATS, call, filler, history, reply, user, work
from tests.support.validity import faults

REQUEST = user("Find out why the importer drops rows.")
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}


async def compacted(messages, **arguments):
    return (await Compactor().compress_context(messages=messages, tail_tokens=1_000, **arguments)).messages


def grouping(messages):
    return [step.messages for step in parse_messages(messages).steps]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_detected_and_read_into_the_same_steps(format):
    both = reply(
        "Looking.", call("ls", "a.py", id="a", path="."), call("pwd", "/app", id="b"), thinking="Hm."
    )

    read = parse_messages(history(format, REQUEST, both, reply("Done.")))

    assert (read.format.name, read.faults) == (format, [])
    assert [step.role for step in read.steps] == ["user", "assistant", "assistant"]
    exchanges = [(made.tool, made.fields, result.text) for made, result in read.steps[1].pair_calls()]
    assert exchanges == [("ls", {"path": "."}, "a.py"), ("pwd", {}, "/app")]


@pytest.mark.parametrize("format", FORMATS)
def test_a_step_is_rebuilt_from_its_outline_and_the_archive(format):
    edit = call("edit", "ok", path="a.py", edits=[{"old": "a: 1\nb", "new": ""}])
    step = parse_messages(history(format, reply("Editing.", edit))).steps[0]

    again = rebuild_step(make_outline(step), {passage.ref: passage.text for passage in step.passages})

    assert [passage.text for passage in again.passages] == [passage.text for passage in step.passages]
    assert again.calls[0].fields == {"path": "a.py", "edits.0.old": "a: 1\nb", "edits.0.new": ""}


async def test_format_decides_for_a_history_of_plain_text():
    messages = history("openai", *(speak(filler(300, n)) for n in range(8) for speak in (user, reply)))

    assert isinstance((await compacted(messages))[0]["content"], str)
    assert (await compacted(messages, format="responses"))[0]["content"][0]["type"] == "input_text"


@pytest.mark.parametrize("carrier", ["content", "thinking_blocks"])
async def test_anthropic_thinking_in_an_openai_history_leaves_after_an_edit(carrier):
    plain = history("openai", REQUEST, *(reply("", *step.calls) for step in work(10)))
    messages = [{**message, carrier: [THINKING]} if "tool_calls" in message else message for message in plain]

    assert (await compacted(messages))[1:] == [plain[0], *plain[-4:]]


async def test_a_message_of_thinking_alone_is_not_left_empty():
    messages = history("anthropic", REQUEST, *work(10), reply(thinking="Hm."), user("Go on."))

    assert (await compacted(messages))[1:] == history("anthropic", *work(2, start=8), user("Go on."))


@pytest.mark.parametrize(
    ("format", "signed"),
    [
        (
            "anthropic",
            {
                "role": "assistant",
                "content": [{"type": "compaction", "content": "So far.", "signature": "c2ln"}],
            },
        ),
        ("responses", {"type": "compaction", "encrypted_content": "c2VhbGVk"}),
    ],
)
async def test_a_providers_own_compaction_stays_first(format, signed):
    messages = await compacted([signed, *history(format, REQUEST, *work(10))])

    assert (messages[0], messages[1]["role"], faults(messages, format)) == (signed, "user", [])


async def test_words_sent_beside_results_are_repeated_without_them():
    messages = history("anthropic", REQUEST, *work(10))
    messages[4]["content"].append({"type": "text", "text": "Only look at March."})

    assert (await compacted(messages))[1] == {"role": "user", "content": "Only look at March."}


def test_results_may_name_their_calls_in_a_list_or_not_at_all():
    listed = history("openai", *work(1))
    listed[1]["tool_call_ids"] = [listed[1].pop("tool_call_id")]
    legacy = [
        {"role": "assistant", "content": None, "function_call": {"name": "ls", "arguments": "{}"}},
        {"role": "function", "name": "ls", "content": "a.py"},
    ]

    assert grouping([*listed, *legacy]) == [(0, 1), (2, 3)]
    assert parse_messages([*listed, *legacy]).faults == []


def test_a_late_responses_output_joins_all_since_its_call_into_one_step():
    slow, late = history("responses", reply("", call("build", "built", id="slow")))
    quick = history(
        "responses", reply("", call("ls", "a.py", id="a")), reply("", call("pwd", "/app", id="b"))
    )

    assert grouping([slow, *quick, late, *history("responses", reply("Done."))]) == [(0, 1, 2, 3, 4, 5), (6,)]


async def test_responses_reasoning_stays_with_the_item_that_follows_it():
    search = {"type": "web_search_call", "status": "completed", "action": {"type": "search", "query": "rows"}}
    messages = [*history("responses", REQUEST), search, *history("responses", *work(10, thinking="Hm."))]

    assert (await compacted(messages))[2:] == history("responses", *work(2, start=8, thinking="Hm."))


def test_calls_and_results_written_as_text_are_paired():
    written = reply("<function=bash>\n<parameter=command>ls</parameter>\n</function>")

    ((made, result),) = (
        parse_messages(history("openai", written, user("OBSERVATION:\na.py"))).steps[0].pair_calls()
    )

    assert (made.tool, made.fields, result.text) == ("bash", {"command": "ls"}, "OBSERVATION:\na.py")
