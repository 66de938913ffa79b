"""Telling a story over one or more rounds of compaction, and asking what its summary says."""

from itertools import count

from hermes_mcp import Compactor
from tests.support.histories import call, history, reply, work
from tests.support.summaries import section

OPEN = ("In Progress", "Blocked", "Next Steps")
_ids = count()


def act(tool, result, *, saying="", **arguments):
    """A step of one call, with an id of its own."""
    return reply(saying, call(tool, result, id=f"act_{next(_ids)}", **arguments))


def shell(command, result, **arguments):
    return act("bash", result, command=command, **arguments)


def change(path, old="limit = 10", new="limit = 25", saying=""):
    return act("edit", "ok", saying=saying, path=path, old_string=old, new_string=new)


async def summarize_rounds(*rounds, format="anthropic", **arguments):
    """The last summary, when each list of turns is compacted with what the round before it returned."""
    compactor, messages = Compactor(), []
    for number, (first, *rest) in enumerate(rounds):
        reading = work(3, tokens=4_000, start=900 + 10 * number)
        turns = (first, *reading, *rest)
        result = await compactor.compress_context(
            messages=messages + history(format, *turns), session_id="test", tail_tokens=0, **arguments
        )
        assert result.status == "compacted"
        messages = result.messages
    return result.summary


def sections(summary, *headings):
    return "".join(section(summary, heading) for heading in headings)


def lines_with(text, fact):
    return [line for line in text.splitlines() if fact in line]
