"""Archiving a made-up conversation, and reading the hits of a search."""

from hermes_mcp import Compactor
from tests.support.histories import history, reply, user, work

_TOPICS = ("garden", "printer", "recipe", "podcast", "chess", "bicycle", "painting", "museum", "soap", "jazz")


def small_talk(turns, start=0):
    """Turns that have nothing to do with any test's subject."""
    numbers = range(start, start + turns)
    pairs = ((_TOPICS[number % 10], _TOPICS[number // 10 % 10]) for number in numbers)
    return [
        turn
        for one, other in pairs
        for turn in (user(f"On {one} and {other}."), reply(f"Fine: {other}, {one}."))
    ]


async def archive(*turns, compactor=None, session_id="s"):
    """Each turn is a step, numbered from 1. It is a `Turn`, or a message as OpenAI chat has it."""
    turns = (*turns, user("Go on."), *work(3, tokens=2_000, start=900))
    messages = [
        each for turn in turns for each in ([turn] if isinstance(turn, dict) else history("openai", turn))
    ]
    await (compactor or Compactor()).compress_context(messages=messages, session_id=session_id, tail_tokens=0)


async def ask(query, *, compactor=None, session_id="s", **arguments):
    """The first line of the page, then a block for each hit."""
    page = await (compactor or Compactor()).recall(query=query, session_id=session_id, **arguments)
    return page.split("\n\n")


def place_of(text, blocks):
    """The number of the first hit that shows a text."""
    return next(number for number, block in enumerate(blocks) if text in block)
