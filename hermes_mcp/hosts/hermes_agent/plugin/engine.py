"""A context engine for hermes-agent. The work is done by hermes-mcp, in a process of its own."""

import json
import logging
import re
from typing import Any

from agent.context_compressor import ContextCompressor  # type: ignore[import-not-found]
from agent.context_engine import ContextEngine  # type: ignore[import-not-found]
from hermes_cli.config import load_config  # type: ignore[import-not-found]

from .hermes_agent_server import Server, ServerError, connected

Message = dict[str, Any]

_log = logging.getLogger(__name__)
_OUR_SUMMARY = re.compile(r'<context_summary session="([^"]+)".*?</context_summary>', re.DOTALL)
# One says that a row is already saved, the other replays the text that it had before any edit.
_STALE_KEYS = ("_db_persisted", "api_content")
_SMALL_THRESHOLD = 100_000
_WILL_COMPACT = "Saved. Older turns give way to a summary before your next step."
_TOO_SHORT = "This conversation is too short to shrink. Any notes and pins are saved."
_ONLY_PINS = "Saved. Pins alone do not compact this conversation."
_DISABLED = "`compression.enabled` is off, so this conversation stays as it is. Any notes and pins are saved."
_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
_TOOLS: dict[str, tuple[str, dict[str, Any]]] = {
    "compress_context": (
        "Shrink this conversation now. `notes`: your hand-off (goal, progress, decisions, next steps). "
        "`pin`: rules to keep word for word.",
        {"notes": _TEXT, "focus": _TEXT, "pin": _TEXTS, "unpin": _TEXTS},
    ),
    "recall": (
        "Read what compaction removed: one original by `ref`, or ranked excerpts by `query`.",
        {"ref": _TEXT, "query": _TEXT, "offset": {"type": "integer"}},
    ),
}


def register(context: Any) -> None:
    context.register_context_engine(Engine())


class Engine(ContextEngine):  # type: ignore[misc]
    """The host deep-copies this for each agent, so it keeps no process or lock."""

    name = "hermes-mcp"

    def __init__(self) -> None:
        self._session_id = ""
        self._model: dict[str, Any] = {}
        self._is_enabled = True
        self.on_session_reset()

    def on_session_reset(self) -> None:
        super().on_session_reset()
        self._requested: dict[str, Any] | None = None
        self._tokens_left: int | None = 0
        """The size of the first request after a compaction. None until that is known."""

    def on_session_start(self, session_id: str, **_: Any) -> None:
        self._session_id = session_id

    def update_model(
        self, model: str, context_length: int, base_url: str = "", api_key: str = "", **runtime: Any
    ) -> None:
        super().update_model(model, context_length)
        self._model = {"model": model, "base_url": base_url, "api_key": api_key}
        self._model |= {key: runtime.get(key, "") for key in ("provider", "api_mode")}
        # The host passes none of its compression settings to a plugin.
        settings = load_config().get("compression")
        settings = settings if isinstance(settings, dict) else {}
        self._is_enabled = str(settings.get("enabled", True)).lower() in ("true", "1", "yes")
        if "threshold" in settings:
            self._model["threshold_percent"] = float(settings["threshold"])
        built_in = self._built_in()
        self.threshold_percent, self.threshold_tokens = built_in.threshold_percent, built_in.threshold_tokens

    def update_from_response(self, usage: dict[str, Any]) -> None:
        self.last_prompt_tokens = usage.get("prompt_tokens", 0)
        self.last_completion_tokens = usage.get("completion_tokens", 0)
        self.last_total_tokens = usage.get("total_tokens", 0)
        if self._tokens_left is None:
            self._tokens_left = self.last_prompt_tokens

    def should_compress(self, prompt_tokens: int | None = None) -> bool:
        tokens = self.last_prompt_tokens if prompt_tokens is None else prompt_tokens
        # A context that would not shrink below the threshold must grow before the next try.
        least = max(self.threshold_tokens, (self._tokens_left or 0) + self.context_length // 20)
        return self._requested is not None or bool(tokens >= least)

    def compress(
        self,
        messages: list[Message],
        current_tokens: int | None = None,
        focus_topic: str | None = None,
        force: bool = False,
        memory_context: str = "",
    ) -> list[Message]:
        call = {"focus": focus_topic, **(self._requested or {}), **self._history(messages)}
        self._requested = self._tokens_left = None
        try:
            with connected() as server:
                result = server.call("compress_context", call | self._narrative(server, call, memory_context))
            if result["status"] not in ("compacted", "pruned"):
                return messages
            shorter = [_without(message, "isMeta") for message in result["messages"]]
        except ServerError as error:
            _log.warning("hermes-mcp failed, so the built-in compressor runs: %s", error)
            shorter = self._built_in().compress(messages, current_tokens, focus_topic, force, memory_context)
        self.compression_count += 1
        return shorter

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "description": text, "parameters": {"type": "object", "properties": properties}}
            for name, (text, properties) in _TOOLS.items()
        ]

    def handle_tool_call(self, name: str, args: dict[str, Any], **context: Any) -> str:
        if unknown := sorted(args.keys() - _TOOLS[name][1].keys()):
            return json.dumps({"error": f"Unknown argument `{unknown[0]}`."})
        messages = context.get("messages") or []
        call = {**args, "session_id": self._session(messages)}
        try:
            with connected() as server:
                if name == "recall":
                    return json.dumps({"result": server.call(name, call)}, ensure_ascii=False)
                has_pins = args.get("pin") or args.get("unpin")
                if has_pins or args.get("notes"):
                    server.call(name, call)  # stored now, in case nothing can be compacted yet
                if has_pins and not (args.get("notes") or args.get("focus")):
                    return json.dumps({"result": _ONLY_PINS})
                if not self._is_enabled:
                    return json.dumps({"result": _DISABLED})
                plan = server.call(name, self._history(messages) | call | {"dry_run": True})
        except ServerError as error:
            return json.dumps({"error": str(error)})
        if plan["status"] != "compacted":
            return json.dumps({"result": _TOO_SHORT})
        self._requested = {key: args[key] for key in ("notes", "focus") if args.get(key)}
        return json.dumps({"result": _WILL_COMPACT})

    def _history(self, messages: list[Message]) -> dict[str, Any]:
        return {
            "session_id": self._session(messages),
            "messages": [_outgoing(message) for message in messages],
            "format": "openai",
            "tail_tokens": self.threshold_tokens // 5 if self.threshold_tokens < _SMALL_THRESHOLD else None,
        }

    def _session(self, messages: list[Message]) -> str | None:
        """The host may rename its session at a compaction, so our summary's word counts first."""
        summary = _our_summary(messages)
        return summary[1] if summary else self._session_id or None

    def _narrative(self, server: Server, call: dict[str, Any], memory_context: str) -> dict[str, Any]:
        """With no notes and no summarizer of ours, the host's own model writes it, as it would have."""
        plan = server.call("compress_context", {**call, "dry_run": True})
        if (plan["status"], plan["method"]) != ("compacted", "extractive"):
            return {}
        try:
            writer, previous = self._built_in(), _our_summary(call["messages"])
            writer._previous_summary = previous and previous[0]
            dropped = (message for message in call["messages"] if message not in plan["messages"])
            turns = [message for message in dropped if not _our_summary([message])]
            written = writer._generate_summary(
                turns, focus_topic=call["focus"], memory_context=memory_context
            )
            notes = writer._previous_summary
        except (AttributeError, TypeError) as error:  # these names are the host's private ones
            _log.warning("The host's summarizer has changed, so the narrative is extracted: %s", error)
            return {}
        return {"notes": notes, "base_version": plan["version"] - 1 or None} if written else {}

    def _built_in(self) -> Any:
        return ContextCompressor(**self._model, config_context_length=self.context_length, quiet_mode=True)


def _our_summary(messages: list[Message]) -> re.Match[str] | None:
    texts = (message.get("content") for message in messages if message.get("role") == "user")
    return next(
        (found for text in texts if isinstance(text, str) and (found := _OUR_SUMMARY.match(text))), None
    )


def _outgoing(message: Message) -> Message:
    is_hosts_own = message.get("_todo_snapshot_synthetic")
    return _without(message, *_STALE_KEYS) | ({"isMeta": True} if is_hosts_own else {})


def _without(message: Message, *keys: str) -> Message:
    return {key: value for key, value in message.items() if key not in keys}
