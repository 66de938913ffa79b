"""This product as the benchmarks run it: in a scratch home, with no model."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from hermes_mcp import Compactor


@contextmanager
def scratch_compactor() -> Iterator[tuple[Compactor, Path]]:
    """A compactor with default settings, and its home."""
    with tempfile.TemporaryDirectory() as home:
        with patch.dict(os.environ, clear=True):  # neither a key nor a setting of the user's may reach it
            compactor = Compactor(home, {"summarizer": {"provider": "extractive"}})
        yield compactor, Path(home)
