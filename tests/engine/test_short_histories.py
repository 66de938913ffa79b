"""A history too short for a useful summary is left as it is."""

import json

from hermes_mcp import Compactor

RULE = "Never suggest gas, the building bans it."


def chat(sentences):
    turns = [
        (f"Plan my kitchen. {RULE}", "An L-shape keeps the window free. " * sentences),
        ("Which worktop?", "Oak is warm, and needs oil twice a year. " * sentences),
        *[("Thanks", "Welcome")] * 3,
    ]
    return [
        {"role": role, "content": said}
        for turn in turns
        for role, said in zip(("user", "assistant"), turn, strict=True)
    ]


async def test_no_length_of_history_loses_the_rule_to_save_a_few_tokens():
    compactor, outcomes = Compactor(), []
    for sentences in range(8, 40):
        result = await compactor.compress_context(messages=chat(sentences))
        assert RULE in json.dumps(result.messages)
        outcomes.append(result.reason or result.status)
    assert "not_smaller" in outcomes
    assert outcomes[-1] == "compacted"
