import typing
from functools import cache

import pytest
from typing_extensions import get_type_hints, is_typeddict

from tests.generated.json_values import dumped, holds_whole, objects_in
from tests.generated.writers import WRITERS, generate
from tests.support.validity import faults
from tests.support.validity.gemini import in_camel_case
from tests.support.validity.sdk import converse_message_shape, message_type, sdk_faults

# These hold definitions of tools and of encodings, which are no part of what was said.
DEFINITIONS = ("tools", "definition", "format")


@cache
def conversations(format):
    return [generate(format, seed) for seed in range(400)]


def emitted(format):
    return objects_in([conversation.batches for conversation in conversations(format)])


def tags_in(annotation, seen):
    """Every literal `type` and `role` in a TypedDict, and in those that it holds."""
    if not is_typeddict(annotation):
        return {tag for argument in typing.get_args(annotation) for tag in tags_in(argument, seen)}
    tags = set()
    if annotation not in seen:
        seen.add(annotation)
        for key, hint in get_type_hints(annotation).items():
            if key in ("type", "role"):
                tags |= {value for value in typing.get_args(hint) if isinstance(value, str)}
            if key not in DEFINITIONS:
                tags |= tags_in(hint, seen)
    return tags


def union_members(shape):
    if shape.type_name == "list":
        return union_members(shape.member)
    members = getattr(shape, "members", {})
    own = set(members) if members and shape.is_tagged_union else set()
    return own.union(*map(union_members, members.values()))


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_every_type_in_the_sdks_unions_is_written(format):
    from anthropic.types import MessageParam
    from openai.types.responses import ResponseInputItemParam

    stable = {"anthropic": MessageParam, "responses": ResponseInputItemParam}.get(format)
    tags = tags_in(message_type(format), set()) | tags_in(stable, set())
    assert len(tags) > 10
    assert tags - {entry.get(key) for entry in emitted(format) for key in ("type", "role")} == set()


def test_every_field_of_a_gemini_part_is_written_in_both_spellings():
    from google.genai.types import Part

    keys = {key for entry in emitted("gemini") for key in entry}
    assert {*Part.model_fields, *in_camel_case(Part.model_fields)} - keys == set()


def test_every_member_of_converses_unions_is_written():
    members = union_members(converse_message_shape())
    assert "toolUse" in members
    assert members - {key for entry in emitted("bedrock") for key in entry} == set()


@pytest.mark.parametrize("format", WRITERS)
def test_what_is_written_is_valid(format):
    for seed, conversation in enumerate(conversations(format)):
        messages = conversation.between(0)
        assert faults(messages, format) + sdk_faults(messages, format) == [], seed


@pytest.mark.parametrize("format", WRITERS)
def test_a_conversation_is_valid_after_each_batch_but_for_calls_that_wait(format):
    for seed, conversation in enumerate(conversations(format)[:100]):
        for end in range(1, len(conversation.batches)):
            assert set(faults(conversation.between(0, end), format)) <= {"trailing unanswered call"}, seed


@pytest.mark.parametrize("format", WRITERS)
def test_a_seed_names_one_conversation_whose_marked_texts_are_whole(format):
    assert generate(format, 7) == conversations(format)[7] != conversations(format)[8]
    for conversation in conversations(format)[:100]:
        text = dumped(conversation.batches)
        used = [original for marker, original in conversation.originals.items() if marker in text]
        assert used and all(holds_whole(text, original) for original in used)
