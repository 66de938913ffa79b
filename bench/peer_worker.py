"""Runs inside a peer's own environment: `python peer_worker.py PEER INPUT.json OUTPUT.json`.

Only the compaction itself is timed: neither imports nor conversions count against a peer.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

Messages = list[dict[str, Any]]
Timed = tuple[Messages, float]


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def langchain(messages: Messages) -> Timed:
    """Its defaults, but for the trigger: most cuts lie below the usual 100,000 tokens."""
    utils = importlib.import_module("langchain_core.messages.utils")
    edit = importlib.import_module("langchain.agents.middleware").ClearToolUsesEdit(trigger=0)
    history = utils.convert_to_messages(messages)
    _, seconds = _timed(lambda: edit.apply(history, count_tokens=utils.count_tokens_approximately))
    return utils.convert_to_openai_messages(history), seconds


def hermes_agent(messages: Messages) -> Timed:
    """With no summary from a model, it writes its own fallback summary."""
    module = importlib.import_module("agent.context_compressor")
    compressor = module.ContextCompressor(model="none", quiet_mode=True, config_context_length=200_000)
    compressor._generate_summary = lambda *args, **kwargs: None
    return _timed(lambda: compressor.compress(messages))


def headroom(messages: Messages) -> Timed:
    compress = importlib.import_module("headroom").compress
    return _timed(lambda: compress(messages).messages)


def main(peer: str, source: str, target: str) -> None:
    compact = {"langchain": langchain, "hermes-agent": hermes_agent, "headroom-ai": headroom}[peer]
    histories = json.loads(Path(source).read_bytes())
    compact(deepcopy(histories[0]))  # lazy imports would otherwise count against the first history
    Path(target).write_text(json.dumps([compact(history) for history in histories]))


if __name__ == "__main__":
    main(*sys.argv[1:])
