import json
from pathlib import Path

from hermes_mcp import Compactor
from tests.support.validity import faults

CONVERSATION = Path(__file__).parents[2] / "examples" / "conversation.json"


async def test_the_defaults_shrink_the_example_and_keep_all_that_its_user_said():
    messages = json.loads(CONVERSATION.read_bytes())
    result = await Compactor().compress_context(messages=messages)

    assert faults(messages, "openai") == faults(result.messages, "openai") == []
    assert (result.status, result.warnings) == ("compacted", [])
    assert result.tokens_after < 0.7 * result.tokens_before
    kept = "\n".join(message["content"] or "" for message in result.messages)
    said = [line for m in messages if m["role"] == "user" for line in m["content"].splitlines()]
    assert [line for line in said if line not in kept] == []
