"""Compact an agent's context and keep every original. The names below are the whole public API."""

from typing import TYPE_CHECKING, Any

from hermes_mcp.errors import (
    HermesError,
    InputError,
    NotFoundError,
    SettingsError,
    StoreError,
    SummarizerError,
)

if TYPE_CHECKING:
    from hermes_mcp.compactor import Compactor
    from hermes_mcp.results import CompactionResult

__all__ = [
    "CompactionResult",
    "Compactor",
    "HermesError",
    "InputError",
    "NotFoundError",
    "SettingsError",
    "StoreError",
    "SummarizerError",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `hermes-mcp --help` does not pay for the engine.
    if name not in ("Compactor", "CompactionResult"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hermes_mcp import compactor

    return getattr(compactor, name)
