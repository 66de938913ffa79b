"""The two tools that read the store and answer with text for a model."""

from hermes_mcp.usecases.lookup.originals import recall
from hermes_mcp.usecases.lookup.summaries import get_summary

__all__ = ["get_summary", "recall"]
