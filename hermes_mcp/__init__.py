"""Compact an agent's context and keep every original. These names and `adapters` are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hermes_mcp.errors import (
    HermesError,
    InputError,
    NotFoundError,
    QuotaError,
    SettingsError,
    StoreError,
    SummarizerError,
)

if TYPE_CHECKING:
    from hermes_mcp.blocking import SyncCompactor
    from hermes_mcp.compactor import Compactor
    from hermes_mcp.results import CompactionResult, SessionInfo

__all__ = [
    "CompactionResult",
    "Compactor",
    "HermesError",
    "InputError",
    "NotFoundError",
    "QuotaError",
    "SessionInfo",
    "SettingsError",
    "StoreError",
    "SummarizerError",
    "SyncCompactor",
]
_MODULES = {
    "Compactor": "compactor",
    "SyncCompactor": "blocking",
    "CompactionResult": "results",
    "SessionInfo": "results",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `hermes-mcp --help` does not pay for the engine.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
