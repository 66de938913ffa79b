"""What holds for any history, faulty ones included."""

import copy
import uuid

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from hermes_mcp.model.conversation import make_ref
from tests.support.counting import tokens_of
from tests.support.histories import (
    alternating,
    apart,
    call,
    filler,
    history,
    refs_in,
    reply,
    strings,
    system,
    text_of,
    user,
)
from tests.support.validity import new_faults

seeded = settings(
    max_examples=15,
    phases=[Phase.generate],  # shrinking a failure would take many minutes
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
texts = st.builds(filler, st.sampled_from([10, 10, 60, 300, 1_200]), st.integers(0, 30))
odd_texts = st.text(min_size=1).map(lambda text: f"note {text}")
budgets = st.sampled_from([0, 200, 700, 2_000, 20_000])


@st.composite
def replies(draw):
    calls = [
        call(
            draw(st.sampled_from(["bash", "read_file"])),
            draw(st.one_of(texts, texts, texts, texts, odd_texts, st.none())),
            id=f"call_{position}",
            failed=draw(st.booleans()),
            input=draw(texts),
        )
        for position in range(draw(st.integers(0, 3)))
    ]
    text = draw(texts | st.just("")) if calls else draw(texts)
    return reply(text, *calls, thinking=draw(st.just("") | texts))


turns = st.lists(
    st.one_of(replies(), replies(), replies(), st.builds(user, texts | odd_texts), st.builds(system, texts)),
    min_size=2,
    max_size=14,
)


def spelled(format, turns):
    return history(format, user("Start."), *turns)


def without_thinking(messages):
    def thinks(block):
        return block.get("type") == "thinking" or "reasoningContent" in block

    return [
        {**message, "content": [block for block in message["content"] if not thinks(block)]}
        if isinstance(message.get("content"), list)
        else message
        for message in apart(messages)
    ]


def has_shape_of(edited, original):
    """Equal, but for texts that name a ref."""
    if isinstance(edited, dict) and isinstance(original, dict):
        return edited.keys() == original.keys() and all(has_shape_of(edited[k], original[k]) for k in edited)
    if isinstance(edited, list) and isinstance(original, list):
        return len(edited) == len(original) and all(map(has_shape_of, edited, original))
    return edited == original or (isinstance(edited, str) and "; recall ref:" in edited)


def check_common(result, messages, format):
    assert new_faults(messages, result.messages, format) == []
    assert result.tokens_after == tokens_of(result.messages)
    if result.status == "unchanged":
        assert result.reason and result.messages == messages
    else:
        assert result.tokens_after < result.tokens_before == tokens_of(messages)


async def check_nothing_is_lost(compactor, turns, result):
    kept = strings(result.messages)
    for turn in (turn for turn in turns if turn.role != "system"):  # those stay, where a format has them
        for text in (turn.text, *(made.result for made in turn.calls)):
            if text and text not in kept:
                assert await compactor.recall(ref=make_ref(text), max_chars=10**6) == text
    for ref in refs_in(result.messages):
        assert await compactor.recall(ref=ref)


@seeded
@given(turns=turns, tail_tokens=budgets, target_tokens=st.none() | st.integers(0, 4_000))
async def test_compacting(compactor, format, turns, tail_tokens, target_tokens):
    messages = spelled(format, turns)
    sent = copy.deepcopy(messages)
    arguments = {"format": format, "tail_tokens": tail_tokens, "target_tokens": target_tokens}

    result = await compactor.compress_context(messages=sent, **arguments)

    assert sent == messages
    check_common(result, messages, format)
    await check_nothing_is_lost(compactor, turns, result)
    requests = [user("Start."), *(turn for turn in turns if turn.role == "user")]
    for kept in without_thinking(result.messages):
        assert result.summary in strings(kept) or any(
            has_shape_of(kept, m) for m in [*without_thinking(messages), *history(format, requests[-1])]
        )
    for turn in (requests[-1], *(turn for turn in turns if turn.role == "system")):
        if format != "bedrock":  # where a request may share its message with results
            assert all(message in result.messages for message in history(format, turn))
    assert requests[-1].text in text_of(result.messages)
    is_over = target_tokens is not None and result.tokens_after > target_tokens
    assert is_over == any(warning.code == "target_not_reached" for warning in result.warnings)
    again = await compactor.compress_context(
        messages=result.messages, session_id=result.session_id, **arguments
    )
    assert (again.status, again.messages) == ("unchanged", result.messages)


@seeded
@given(turns=turns, tail_tokens=budgets, prune_arguments=st.booleans())
async def test_pruning(compactor, format, turns, tail_tokens, prune_arguments):
    messages = spelled(format, turns)
    sent = copy.deepcopy(messages)
    arguments = {"format": format, "tail_tokens": tail_tokens, "prune_arguments": prune_arguments}

    result = await compactor.prune_tool_outputs(messages=sent, **arguments)

    assert sent == messages
    check_common(result, messages, format)
    await check_nothing_is_lost(compactor, turns, result)
    assert has_shape_of(without_thinking(result.messages), without_thinking(messages))
    assert (await compactor.prune_tool_outputs(messages=messages, **arguments)).messages == result.messages
    assert (await compactor.prune_tool_outputs(messages=result.messages, **arguments)).status == "unchanged"


@seeded
@given(turns=turns, tail_tokens=budgets, lost=st.sets(st.integers(1, 20), max_size=4))
async def test_a_history_with_messages_missing_is_made_no_worse(compactor, format, turns, tail_tokens, lost):
    messages = [message for index, message in enumerate(spelled(format, turns)) if index not in lost]

    for shrink in (compactor.compress_context, compactor.prune_tool_outputs):
        check_common(
            await shrink(messages=messages, format=format, tail_tokens=tail_tokens), messages, format
        )


@seeded
@given(rounds=st.lists(st.tuples(turns, budgets, st.booleans()), min_size=2, max_size=3))
async def test_a_growing_conversation(compactor, format, rounds):
    session_id, said = uuid.uuid4().hex, []
    context = spelled(format, [])
    for turns, tail_tokens, resends_all in rounds:
        turns = [user(f"Round {len(said)}."), *turns]
        said += turns
        messages = spelled(format, said) if resends_all else [*context, *history(format, *turns)]
        messages = alternating(messages) if format == "bedrock" else messages
        arguments = {
            "messages": messages,
            "format": format,
            "session_id": session_id,
            "tail_tokens": tail_tokens,
        }

        result = await compactor.compress_context(**arguments)

        check_common(result, messages, format)
        await check_nothing_is_lost(compactor, said, result)
        assert text_of(result.messages).count("<context_summary ") <= 1
        assert "history_diverged" not in [warning.code for warning in result.warnings]
        again = await compactor.compress_context(**arguments)
        assert (again.status, again.version, again.messages) == (
            result.status,
            result.version,
            result.messages,
        )
        context = result.messages
