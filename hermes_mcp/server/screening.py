"""A request's bytes on any transport: held to the limits, mended, or refused with the reason.

The SDK answers what it cannot parse with a bare "Parse error" or not at all, and a client then waits forever.
"""

import json
import logging
import re
from dataclasses import dataclass

from mcp import types
from pydantic import ValidationError

from hermes_mcp.settings import LimitSettings
from hermes_mcp.text.language import replace_surrogates

logger = logging.getLogger("hermes_mcp")

_EDGE = 4096
_TEXT = rb'"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_ID = rb'"id"\s*:\s*(-?(?:0|[1-9]\d{0,17})|%b)\s*' % _TEXT
_PLAIN_MEMBER = rb"%b\s*:\s*%b\s*" % (_TEXT, _TEXT)
# Only `params` nests, so a request's own id has nothing but plain members before it, or after it.
_ID_FIRST = re.compile(rb"\s*\{\s*(?:%b,\s*)*%b[,}]" % (_PLAIN_MEMBER, _ID))
_ID_LAST = re.compile(rb",\s*%b(?:,\s*%b)*\}\s*\Z" % (_ID, _PLAIN_MEMBER))


class Frame:
    """One message as it arrives. Past the limit only its two ends are kept, to find the id to answer."""

    def __init__(self, limits: LimitSettings) -> None:
        self.limits = limits
        self.size = 0
        self.data = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.data += chunk
        if self.size > self.limits.max_request_bytes:
            del self.data[_EDGE:-_EDGE]

    def find_request_id(self) -> types.RequestId | None:
        found = _ID_FIRST.match(self.data[:_EDGE]) or _ID_LAST.search(self.data[-_EDGE:])
        value = json.loads(found[1].decode(errors="replace"), strict=False) if found else None
        return replace_surrogates(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Accepted:
    data: bytes
    message: types.JSONRPCMessage


@dataclass(frozen=True)
class Refused:
    reply: types.JSONRPCError
    over_limit: bool


def screen(frame: Frame) -> Accepted | Refused:
    if frame.size > frame.limits.max_request_bytes:
        return _refuse_over_limit(frame, f"over {frame.limits.max_request_mb} MB (limits.max_request_mb)")
    try:
        return _accept(bytes(frame.data))
    except ValidationError:
        pass
    try:
        return _accept(_repair(frame.data))
    except ValidationError as error:
        if "recursion limit" not in error.errors()[0]["msg"]:
            return _refuse(frame, types.INVALID_REQUEST, "The request is not one JSON-RPC message.")
    except ValueError as error:
        return _refuse(frame, types.PARSE_ERROR, f"The request is not JSON: {error}.")
    except RecursionError:
        pass
    return _refuse_over_limit(frame, f"nested more than {frame.limits.max_depth} deep (limits.max_depth)")


def _accept(data: bytes) -> Accepted:
    message = types.jsonrpc_message_adapter.validate_json(data, by_name=False)
    if isinstance(message, types.JSONRPCNotification) and not message.method.startswith("notifications/"):
        message = types.JSONRPCRequest.model_validate_json(data)  # a bad id made it pass for a notification
    return Accepted(data, message)


def _repair(data: bytearray) -> bytes:
    """Remove a byte order mark, bytes that are not UTF-8, and the half emoji that `slice` can leave."""
    value = json.loads(data.decode("utf-8-sig", errors="replace"))
    return replace_surrogates(json.dumps(value, ensure_ascii=False)).encode()


def _refuse_over_limit(frame: Frame, excess: str) -> Refused:
    return _refuse(frame, types.INVALID_REQUEST, f"The request is {excess}.", over_limit=True)


def _refuse(frame: Frame, code: int, reason: str, *, over_limit: bool = False) -> Refused:
    logger.warning("refused bytes=%d: %s", frame.size, reason)
    error = types.ErrorData(code=code, message=reason)
    return Refused(types.JSONRPCError(jsonrpc="2.0", id=frame.find_request_id(), error=error), over_limit)
