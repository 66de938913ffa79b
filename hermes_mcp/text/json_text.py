"""Text that may or may not be JSON, as a tool's arguments and results are."""

import json
from typing import Any


def decode_json(text: str, otherwise: Any = None) -> Any:
    """Decode a text, or return `otherwise` if it is no JSON or is nested too deep."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return otherwise
