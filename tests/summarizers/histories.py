"""Invented histories, and a check of what comes back, for the tests of the model summarizer."""

import asyncio
import json
import re

from tests.support.validity import faults


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def exchange(tool, arguments, output, call_id="call"):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": call_id, "content": output},
    ]


def turn(number, checks=5):
    """About 650 tokens a check. Each result is different, and short enough to be shown whole."""
    messages = [user(f"Please audit shard-{number} of the billing service.")]
    for check in range(checks):
        rows = (f"row {row} of shard {number} in pass {check} is balanced" for row in range(45))
        output = "\n".join([f"RESULT-{number}-{check}.", *rows])
        messages += exchange(
            "terminal", {"command": f"audit {number} --pass {check}"}, output, f"c{number}-{check}"
        )
    return [*messages, assistant(f"Shard {number} is audited.")]


def turns(count, first=1):
    return [message for number in range(first, first + count) for message in turn(number)]


def section(text, heading):
    return text.partition(f"# {heading}\n")[2].partition("\n#")[0].removesuffix("\n</context_summary>")


def results_read(requests):
    conversations = "".join(request.tagged("conversation") for request in requests)
    return sorted(re.findall(r"RESULT-\d+-\d+", conversations))


async def until(condition):
    """Wait for what another task, thread or process does."""
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


def warning_of(result):
    return " ".join(notice.message for notice in result.warnings if notice.code == "summarizer_failed")


def assert_fell_back(result, cause):
    assert (result.status, result.method) == ("compacted", "extractive")
    assert cause in warning_of(result)
    assert_valid(result)


def assert_valid(result):
    assert result.tokens_after < result.tokens_before
    assert faults(result.messages, "openai") == []
    assert "## Goal" in result.summary
