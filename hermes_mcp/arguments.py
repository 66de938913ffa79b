"""The arguments of the four tools: one definition for type checkers, validation and tool schemas."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from hermes_mcp.errors import InputError
from hermes_mcp.formats import FORMATS
from hermes_mcp.model.conversation import Message
from hermes_mcp.sdk_objects import SdkObjects, dump_object
from hermes_mcp.settings import LimitSettings
from hermes_mcp.text.language import replace_surrogates

MIN_SUMMARY_TOKENS = 300
"""Room for the marker, the preamble and the headings."""
FOCUS_CHARS = 4_000

if TYPE_CHECKING:
    FormatName = str
    _Messages = list[Any]  # dicts, or an SDK's objects
else:
    _Messages = SkipValidation[list[Message]]
    FormatName = Literal[tuple(FORMATS)]
_Count = Annotated[int, Field(ge=0, le=10**9)]
_Positive = Annotated[int, Field(ge=1, le=10**9)]
SessionId = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
_known_keys_only = with_config(ConfigDict(extra="forbid"))


@_known_keys_only
class CompressArguments(TypedDict, total=False):
    session_id: SessionId | None
    messages: _Messages | None
    format: FormatName | None
    transcript: str | None
    notes: Annotated[str, Field(max_length=1_000_000)] | None
    base_version: _Positive | None
    focus: Annotated[str, Field(max_length=FOCUS_CHARS)] | None
    pin: list[str] | None
    unpin: list[str] | None
    trigger_tokens: _Count | None
    target_tokens: _Count | None
    tail_tokens: _Count | None
    summary_tokens: Annotated[int, Field(ge=MIN_SUMMARY_TOKENS, le=10**6)] | None
    dry_run: bool | None


@_known_keys_only
class PruneArguments(TypedDict, total=False):
    messages: _Messages
    format: FormatName | None
    session_id: SessionId | None
    tail_tokens: _Count | None
    keep_tools: list[str] | None
    min_saving_tokens: _Count | None
    prune_arguments: bool | None
    dry_run: bool | None


@_known_keys_only
class SummaryArguments(TypedDict, total=False):
    session_id: SessionId | None
    version: _Positive | None
    offset: _Count | None
    max_chars: _Positive | None


@_known_keys_only
class RecallArguments(TypedDict, total=False):
    ref: Annotated[str, Field(max_length=200)] | None
    query: Annotated[str, Field(max_length=2_000)] | None
    session_id: SessionId | None
    offset: _Count | None
    max_chars: _Positive | None


class LentReply(TypedDict, total=False):
    """What a host's model made of one request: a `text`, or an `error`."""

    text: str
    is_cut_off: bool
    error: str


@_known_keys_only
class Filling(TypedDict):
    """How near a host is to compacting, by its own count."""

    tokens: _Count
    trigger_tokens: _Positive


@_known_keys_only
class HostArguments(TypedDict, total=False):
    """The `host` argument of `compress_context`: what a plugin says of its host. No model is told of it."""

    lends_model: bool | None
    window_tokens: _Positive | None
    """The window of the host's model, where the host tells it."""
    replies: dict[str, LentReply] | None
    """Every reply so far, by the `id` of its request."""
    needs_model: bool | None
    """Fail if no model answers, since the host then does better than extraction."""
    prepare: Filling | None
    """Compact nothing, and write a draft if it is time for one."""


Arguments = TypeVar(
    "Arguments", CompressArguments, PruneArguments, SummaryArguments, RecallArguments, HostArguments
)


@cache
def get_adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def validate_arguments(
    shape: type[Arguments], given: Mapping[str, Any], limits: LimitSettings, objects: SdkObjects | None = None
) -> Arguments:
    """Validate arguments, dropping those that are None and making them JSON that is safe to store.

    `objects` is told of each SDK's object among them.
    """
    values = {name: _decode(name, value) for name, value in given.items() if value is not None}
    unknown = sorted(given.keys() - shape.__annotations__.keys())
    if unknown:
        raise InputError(
            f"Unknown argument `{unknown[0][:80]}`. The arguments are: {', '.join(shape.__annotations__)}."
        )
    if "messages" in values:
        _check_messages(values["messages"], limits)
    values = _Cleaner(limits, objects or SdkObjects()).clean(values, -1)
    try:
        return cast(Arguments, get_adapter(cast(type, shape)).validate_python(values))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = "it must not hold control characters" if "pattern" in problem["type"] else problem["msg"]
        raise InputError(f"Bad value for `{problem['loc'][0]}`: {cause}.") from None


def make_storable(messages: Sequence[Message], limits: LimitSettings) -> list[Message]:
    """Return messages as `validate_arguments` would, for a look at a few of them."""
    return cast(list[Message], _Cleaner(limits, SdkObjects()).clean(messages, 0))


def _decode(name: str, value: Any) -> Any:
    """Accept a list sent as its JSON text, or one text for a list of them, as models and some clients do."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bool) and name.endswith(("_tokens", "version", "offset", "_chars")):
        raise InputError(f"Bad value for `{name}`: it must be a number.")
    if not isinstance(value, str) or name not in ("messages", "pin", "unpin", "keep_tools"):
        return value
    if name != "messages" and not value.startswith('["'):
        return [value]
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"`{name}` is a string that is not JSON ({error}). Send a list.") from None


def _check_messages(messages: Any, limits: LimitSettings) -> None:
    if not isinstance(messages, list):
        raise InputError(f"`messages` must be a list of messages, not {type(messages).__name__}.")
    if len(messages) > limits.max_messages:
        raise InputError(
            f"`messages` has {len(messages):,} entries; limits.max_messages is {limits.max_messages:,}."
        )
    for index, message in enumerate(messages):
        if not isinstance(message, dict | BaseModel):
            raise InputError(f"messages[{index}] must be an object, not {type(message).__name__}.")


class _Cleaner:
    """One walk that enforces the limits and replaces lone surrogates, which UTF-8 cannot hold."""

    def __init__(self, limits: LimitSettings, objects: SdkObjects) -> None:
        self._limits, self._objects = limits, objects
        self._room = limits.max_request_bytes

    def clean(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict) and depth < self._limits.max_depth:
            return self._clean_object(value, depth)
        if isinstance(value, str):
            self._room -= len(value)
            self._check_room()
            return value if value.isascii() else replace_surrogates(value)
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, bytes):  # boto3 and google-genai give images and signatures so
            self._room -= len(value)
            self._check_room()
            return value
        if depth >= self._limits.max_depth:
            raise InputError(
                f"The input is nested more than {self._limits.max_depth} deep (limits.max_depth)."
            )
        if isinstance(value, list | tuple):
            return [self.clean(entry, depth + 1) for entry in value]
        if isinstance(value, BaseModel):
            self._objects.add(stand_in := self.clean(dump_object(value), depth), value)
            return stand_in
        raise InputError(
            f"The input holds a {type(value).__name__}, which is neither JSON nor an SDK's message."
        )

    def _clean_object(self, value: dict[Any, Any], depth: int) -> dict[Any, Any]:
        cleaned, size = {}, 0
        for key, entry in value.items():
            # Most fields are plain ASCII, which is not worth two calls each.
            if not (type(key) is str and key.isascii()):
                cleaned[self.clean(key, depth)] = self.clean(entry, depth + 1)
            elif type(entry) is str and entry.isascii():
                size += len(key) + len(entry)
                cleaned[key] = entry
            else:
                size += len(key)
                cleaned[key] = self.clean(entry, depth + 1)
        self._room -= size
        self._check_room()
        return cleaned

    def _check_room(self) -> None:
        if self._room < 0:
            raise InputError(f"The input is over {self._limits.max_request_mb} MB (limits.max_request_mb).")
