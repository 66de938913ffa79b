"""Every type that the providers' SDKs know has a treatment, in its format's table and in the manual."""

import collections.abc
import typing
from pathlib import Path

import anthropic.types
import anthropic.types.beta
import botocore.session
import google.genai.types
import openai.types.beta
import openai.types.chat
import openai.types.responses
import pytest
from typing_extensions import get_type_hints, is_typeddict

from hermes_mcp.formats import anthropic as anthropic_format
from hermes_mcp.formats import bedrock, blocks, gemini, openai_chat, responses

MANUAL = (Path(__file__).parents[2] / "docs/formats.md").read_text()
DESCRIBES_A_PART = (
    "thought",
    "thought_signature",
    "media_resolution",
    "media_processing",
    "audio_transcription",
)


def members(annotation):
    """The classes of a union, through any lists and qualifiers."""
    if typing.get_origin(annotation) is None:
        return [annotation] if is_typeddict(annotation) or hasattr(annotation, "model_fields") else []
    if typing.get_origin(annotation) in (typing.Literal, dict, collections.abc.Mapping):
        return []
    return [found for argument in typing.get_args(annotation) for found in members(argument)]


def fields(shape):
    if is_typeddict(shape):
        return get_type_hints(shape)
    return {name: field.annotation for name, field in shape.model_fields.items()}


def literals(annotation):
    arguments = typing.get_args(annotation)
    is_literal = typing.get_origin(annotation) is typing.Literal
    return set(arguments) if is_literal else {name for argument in arguments for name in literals(argument)}


def names(shapes, key="type"):
    return {name for shape in shapes for name in literals(fields(shape).get(key))}


def inside(shapes, *keys):
    return [found for shape in shapes for key in keys for found in members(fields(shape).get(key))]


def anthropic_types():
    content = inside(members(anthropic.types.MessageParam | anthropic.types.beta.BetaMessageParam), "content")
    content += members(anthropic.types.ContentBlock) + members(anthropic.types.beta.BetaContentBlock)
    results = [shape for shape in content if names([shape]) & {"tool_result", "mcp_tool_result"}]
    return names(content + inside(results, "content"))


def responses_items():
    unions = (
        openai.types.responses.ResponseInputItemParam,
        openai.types.responses.ResponseOutputItem,
        openai.types.beta.BetaResponseInputItemParam,
        openai.types.beta.BetaResponseOutputItem,
    )
    return [shape for union in unions for shape in members(union)]


def chat_messages():
    return members(openai.types.chat.ChatCompletionMessageParam)


def bedrock_blocks():
    model = botocore.session.Session().get_service_model("bedrock-runtime")
    return {*model.shape_for("ContentBlock").members, *model.shape_for("ToolResultContentBlock").members}


def gemini_parts():
    keys = google.genai.types.Part.model_fields
    return {key for key in keys if key not in DESCRIBES_A_PART and not key.endswith("_metadata")}


UNIONS = {
    "Anthropic blocks": (anthropic_types, anthropic_format.BLOCKS, "mcp_tool_result"),
    "Responses items": (lambda: names(responses_items()), responses.ITEMS, "multi_agent_call"),
    "Responses blocks": (
        lambda: names(inside(responses_items(), "content", "output", "summary")),
        blocks.BLOCKS,
        "input_file",
    ),
    "chat roles": (lambda: names(chat_messages(), "role"), openai_chat.ROLES, "developer"),
    "chat blocks": (lambda: names(inside(chat_messages(), "content")), blocks.BLOCKS, "input_audio"),
    "chat calls": (lambda: names(inside(chat_messages(), "tool_calls")), openai_chat.CALLS, "custom"),
    "Gemini parts": (gemini_parts, gemini.PARTS, "executable_code"),
    "Bedrock blocks": (bedrock_blocks, bedrock.BLOCKS, "json"),
}


@pytest.mark.parametrize(("walk", "table", "one_of_them"), UNIONS.values(), ids=UNIONS)
def test_no_type_of_the_installed_sdk_lacks_a_treatment(walk, table, one_of_them):
    types = walk()

    assert one_of_them in types
    assert types - table.keys() == set()


@pytest.mark.parametrize("table", [table for _, table, _ in UNIONS.values()], ids=UNIONS)
def test_the_manual_states_each_treatment(table):
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in MANUAL.splitlines()
        if line.startswith("| `")
    ]

    for name, treatment in table.items():
        stated = [(row[3] != "no", row[4] != "no") for row in rows if f"`{name}`" in row[0]]
        shrinks = treatment.is_prunable or bool(treatment.shape) or treatment.kind == "text"
        assert (shrinks, treatment.is_standing) in stated, name
