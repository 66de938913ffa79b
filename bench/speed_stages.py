"""Where a call's time goes."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from unittest.mock import patch

_STAGES = {
    "checking and copying": ["compactor:validate_arguments"],
    "comparing": ["engine.load:Resent"],
    "parsing": ["engine.load:parse_messages"],
    "counting and classifying": ["engine.load:_load_history"],
    "hashing": ["engine.load:locate"],
    "reading the store": [
        f"store.sqlite.store:SqliteStore.{name}"
        for name in ("read_session", "read_version", "read_texts", "read_token_counts", "find_damaged")
    ],
    "redacting": ["engine.summarize:make_assignment"],
    "the ledger": ["engine.summarize:_update_ledger"],
    "extraction": ["engine.summarize:_extract"],
    "rendering": ["engine.summarize:_render"],
    "planning and reporting": [
        "engine.compress:make_plan",
        "engine.compress:finish",
        "engine.prune:_finish_pruning",
    ],
    "collecting originals": ["engine.compress:commit", "engine.prune:commit"],
    "writing the store": ["store.sqlite.store:SqliteStore.commit"],
}


@contextmanager
def time_stages() -> Iterator[Counter[str]]:
    """Add up the seconds of each stage of the one call that is made meanwhile, less any stage inside it."""
    seconds: Counter[str] = Counter()

    def timed(stage: str, function):
        def run(*arguments, **named):
            start, before = time.perf_counter(), seconds.total()
            result = function(*arguments, **named)
            seconds[stage] += time.perf_counter() - start - (seconds.total() - before)
            return result

        return run

    with ExitStack() as stack:
        for stage, names in _STAGES.items():
            for name in (f"hermes_mcp.{name}" for name in names):
                stack.enter_context(patch(name.replace(":", "."), timed(stage, resolve_name(name))))
        yield seconds


def describe_stages(seconds: Counter[str], total: float) -> str:
    parts = [*seconds.most_common(), ("the rest", total - seconds.total())]
    return ", ".join(f"{stage} {part * 1000:.1f}" for stage, part in parts) + f" = {total * 1000:.1f} ms"
