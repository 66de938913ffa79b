"""SDKs' message objects: read as the JSON that their SDK would send, and handed back as themselves."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from hermes_mcp.errors import InputError
from hermes_mcp.results import CompactionResult


def dump_object(value: BaseModel) -> Any:
    # Anthropic's and OpenAI's SDKs name the fields that they add to a reply and never send.
    unsent = getattr(value, "__api_exclude__", None)
    try:
        return value.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=unsent, warnings=False)
    except ValueError as error:
        raise InputError(f"The input holds a {type(value).__name__} that has no JSON form: {error}") from None


class SdkObjects:
    """The objects in one call's messages, each known by the identity of the JSON that stands for it."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, BaseModel]] = {}
        """The JSON is held so that no other value can take its id."""

    def add(self, stand_in: Any, original: BaseModel) -> None:
        self._known[id(stand_in)] = stand_in, original

    def put_back(self, result: CompactionResult) -> CompactionResult:
        """Return the result with each object in its place, unless compaction has edited it."""
        if not (self._known and result.messages):
            return result
        fields = vars(result) | {"messages": self._restore(result.messages)}
        return _ResultWithObjects(**fields, as_json=result)

    def _restore(self, value: Any) -> Any:
        if known := self._known.get(id(value)):
            return known[1]
        if isinstance(value, dict):
            return {key: self._restore(entry) for key, entry in value.items()}
        return [self._restore(entry) for entry in value] if isinstance(value, list) else value


@dataclass(frozen=True, kw_only=True)
class _ResultWithObjects(CompactionResult):
    as_json: CompactionResult = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return self.as_json.to_dict()
