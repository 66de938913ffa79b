"""What a call adds to its owner's figures. The summarizer's tokens are booked apart, as they are spent."""

from hermes_mcp.model.figures import Figures
from hermes_mcp.results import CompactionResult

FALLBACK_CODES = ("summarizer_failed", "summarizer_quota")


def count_figures(result: CompactionResult) -> Figures:
    """Count what a call did. A replay did nothing new, although its model may have failed again."""
    status = None if result.is_replay else result.status
    return Figures(
        compactions=int(status == "compacted"),
        prunings=int(status == "pruned"),
        saves=int(status == "saved"),
        fallbacks=int(any(warning.code in FALLBACK_CODES for warning in result.warnings)),
        tokens_removed=result.tokens_before - (result.tokens_after or 0)
        if status in ("compacted", "pruned")
        else 0,
    )
