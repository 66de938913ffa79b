"""The cache of histories saves work, and changes no answer."""

import asyncio
import copy
import random

import pytest

from hermes_mcp import Compactor, HermesError
from hermes_mcp.engine import readings
from hermes_mcp.events import log
from hermes_mcp.formats import FORMATS
from hermes_mcp.store import open_database
from hermes_mcp.text import tokens
from tests.generated.writers import WRITERS, generate
from tests.support.histories import call, filler, history, reply, text_of, user, work

REQUEST = user("Find the leak.")


@pytest.fixture
def both(tmp_path):
    """Make a call with the cache and without it, on two stores, and demand the same answer."""
    cached, plain = Compactor(tmp_path / "a"), Compactor(tmp_path / "b", {"limits": {"cache_mb": 0}})

    async def ask(compactor, tool, arguments):
        try:
            return await getattr(compactor, tool)(**arguments)
        except HermesError as error:
            return error

    async def make_call(tool, messages, **arguments):
        arguments = {"session_id": "work", "messages": messages, **arguments}
        result, expected = await ask(cached, tool, arguments), await ask(plain, tool, arguments)
        assert repr(result) == repr(expected)
        return result

    yield make_call
    stores = [open_database(tmp_path / name) for name in "ab"]
    for session in stores[0].list_sessions():
        first, second = (store.dump_session("local", session.session_id) for store in stores)
        assert (first.originals, first.repeats) == (second.originals, second.repeats)


def scribble(value):
    """Change every container, as a caller may in what it was handed."""
    if isinstance(value, dict | list):
        for entry in list(value.values() if isinstance(value, dict) else value):
            scribble(entry)
        value.clear()


@pytest.mark.parametrize("format", WRITERS)
async def test_generated_conversations_get_the_same_answers(both, format):
    for seed in range(6):
        chance, messages = random.Random(seed), []
        for batch in generate(format, seed).batches:
            messages = [*messages, *batch]
            tool, arguments = chance.choice(
                [
                    ("compress_context", {"trigger_tokens": 1_500, "summary_tokens": 300}),
                    ("prune_tool_outputs", {"tail_tokens": 200, "prune_arguments": seed % 3 == 0}),
                ]
            )
            result = await both(tool, messages, session_id=f"s{seed}", format=format, **arguments)
            if not isinstance(result, HermesError):
                messages = copy.deepcopy(result.messages) if seed % 2 else messages
                scribble(result.messages)


def _set(*path, value):
    def edit(messages):
        for key in path[:-1]:
            messages = messages[key]
        messages[path[-1]] = value

    return edit


EDITS = {
    "a text": _set(0, "content", value="Find the other leak."),
    "a result": _set(2, "content", 0, "content", value="Traceback (most recent call last):\nKeyError: 'x'"),
    "1 to True": _set(1, "content", 0, "input", "limit", value=True),
    "1 to 1.0": _set(1, "content", 0, "input", "limit", value=1.0),
    "the order of keys": _set(1, "content", 0, "input", value={"limit": 1, "path": "a.py"}),
    "a new key": _set(2, "content", 0, "is_error", value=True),
    "another format's message": _set(4, value={"role": "tool", "tool_call_id": "x", "content": "Hi."}),
    "half an emoji": _set(0, "content", value="Find \ud83d"),
    "a removal": lambda messages: messages.__delitem__(slice(3, 5)),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("tool", ["compress_context", "prune_tool_outputs"])
async def test_an_edit_in_place_is_noticed(both, tool, edit):
    first = reply("", call("fetch", filler(300), path="a.py", limit=1))
    messages = history("anthropic", REQUEST, first, *work(20, tokens=100))
    before = await both(tool, messages, tail_tokens=200)

    EDITS[edit](messages)

    after = await both(tool, messages, tail_tokens=200)
    if edit not in ("1 to True", "1 to 1.0", "the order of keys"):  # these show only in the archive
        assert repr(after) != repr(before)


async def test_stubs_are_not_seen_through_once_their_originals_are_deleted():
    compactor, messages = Compactor(), history("openai", REQUEST, *work(9), reply("Done."))
    pruned = (await compactor.prune_tool_outputs(messages=messages, session_id="a", tail_tokens=0)).messages
    arguments = {"messages": pruned, "session_id": "b", "tail_tokens": 0, "dry_run": True}
    before = await compactor.compress_context(**arguments)

    open_database().delete_sessions("local", ["a"])

    uncached = Compactor(settings={"limits": {"cache_mb": 0}})
    assert (
        before
        != await compactor.compress_context(**arguments)
        == await uncached.compress_context(**arguments)
    )


@pytest.fixture
def done(monkeypatch):
    """What is read, classified and tokenized."""
    record = {"read": [], "classified": [], "counted": []}

    def note(owner, name, into):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (record[into].append(given), function(*given))[1])

    note(FORMATS["anthropic"], "read", "read")
    note(log, "read_event", "classified")
    note(tokens, "count_tokens", "counted")
    return record


@pytest.mark.parametrize("moves_mark", [False, True])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("compress_context", {"trigger_tokens": 10**6}),
        ("compress_context", {"trigger_tokens": 10_000}),
        ("prune_tool_outputs", {"tail_tokens": 1_000}),
    ],
)
async def test_a_turn_works_only_on_what_is_new(done, tool, arguments, moves_mark):
    for steps in (100, 101, 102):
        for record in done.values():
            record.clear()
        messages = history("anthropic", REQUEST, *work(steps, tokens=200))
        if moves_mark:
            messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        await getattr(Compactor(), tool)(session_id="work", messages=messages, **arguments)

    assert 0 < len(done["read"]) <= (18 if moves_mark else 2)
    assert 0 < len(done["classified"]) <= (10 if moves_mark else 2)
    assert len(text_of(done["counted"])) < 3 * len(filler(200))


async def test_the_cache_is_bounded_and_forgets_what_is_deleted():
    compactor = Compactor(settings={"limits": {"cache_mb": 1}})
    for number in range(12):
        messages = history("openai", REQUEST, *work(20, start=20 * number))
        await compactor.prune_tool_outputs(session_id=f"s{number}", messages=messages)
        assert 0 < readings._READINGS.weight <= 2**20

    await compactor.delete_session("s11")
    assert readings._READINGS.weight == 0


async def test_calls_at_once_on_one_reading_each_get_their_own_answer():
    opening = [REQUEST, *work(20, tokens=100)]
    branches = [history("openai", *opening, *work(3, start=100 * n, tokens=100)) for n in range(1, 13)]

    async def prune_all(compactor):
        await compactor.prune_tool_outputs(session_id="work", messages=history("openai", *opening))
        calls = (compactor.prune_tool_outputs(session_id="work", messages=m, tail_tokens=0) for m in branches)
        return await asyncio.gather(*calls)

    assert await prune_all(Compactor()) == await prune_all(Compactor(settings={"limits": {"cache_mb": 0}}))
