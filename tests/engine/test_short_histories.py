"""A history too short for a useful summary is left as it is."""

import json

from tests.support.histories import history, reply, user

RULE = "Never suggest gas, the building bans it."


def chat(sentences):
    return history(
        "openai",
        user(f"Plan my kitchen. {RULE}"),
        reply("An L-shape keeps the window free. " * sentences),
        user("Which worktop?"),
        reply("Oak is warm, and needs oil twice a year. " * sentences),
        *[user("Thanks"), reply("Welcome")] * 3,
    )


async def test_no_length_of_history_loses_the_rule_to_save_a_few_tokens(compactor):
    outcomes = []
    for sentences in range(8, 40):
        result = await compactor.compress_context(messages=chat(sentences))
        assert RULE in json.dumps(result.messages)
        outcomes.append(result.reason or result.status)
    assert "not_smaller" in outcomes
    assert outcomes[-1] == "compacted"
