"""The model as its callers see it: it starts when needed, and stops when idle.

It has a process of its own because loading it holds the GIL for a second, which would stall every compaction.
That process also has a lower priority, and gives its memory back when it ends.
"""

import json
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import IO, Literal, NamedTuple

from hermes_mcp.settings import SearchSettings
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.redaction import redact

Role = Literal["query", "passage"]

_IDLE_SECONDS = 600
_RETRY_SECONDS = 120
_CAUSE_CHARS = 300
_WINDOWS_FLAGS = 0x08000000 | 0x00004000  # no console window, and a priority below normal


class Status(NamedTuple):
    """How far a model is from use."""

    state: Literal["stopped", "loading", "downloading", "ready", "failed"]
    detail: str = ""
    """The identity of a model that is ready, or the cause of a failure."""


class ModelStoppedError(Exception):
    """The model that a text was meant for is no longer running."""


class Embedder:
    """One model. Any thread may use it, and texts are embedded in the order in which they come."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._status = Status("stopped")
        self._changed = threading.Condition()
        self._since = 0.0
        """When the status last changed."""
        self._requests: queue.SimpleQueue[tuple[Role, str, Future[bytes]]] = queue.SimpleQueue()

    def prepare(self, seconds: float | None, *, awaits_download: bool = False) -> Status:
        """Start the model if need be, and wait for it until `seconds` after it began to load."""
        passing = ("loading", "downloading") if awaits_download else ("loading",)
        with self._changed:
            may_retry = self._status.state == "failed" and time.monotonic() - self._since > _RETRY_SECONDS
            if self._status.state == "stopped" or may_retry:
                self._report(Status("loading"))
                threading.Thread(target=self._run, name="hermes-mcp model", daemon=True).start()
            left = None if seconds is None else self._since + seconds - time.monotonic()
            self._changed.wait_for(lambda: self._status.state not in passing, left)
            return self._status

    def embed(self, ready: Status, role: Role, text: str) -> Future[bytes]:
        """Ask the model that `prepare` found ready for a vector. The future may raise `ModelStoppedError`."""
        future: Future[bytes] = Future()
        with self._changed:
            if self._status == ready:
                self._requests.put((role, text, future))
            else:
                future.set_exception(ModelStoppedError())
        return future

    def _run(self) -> None:
        ending = Status("failed", "its process ended")
        try:
            with subprocess.Popen(
                [sys.executable, "-P", "-m", "hermes_mcp.embedding.worker", self.model],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                creationflags=_WINDOWS_FLAGS if sys.platform == "win32" else 0,
            ) as process:
                assert process.stdin and process.stdout
                with suppress(ValueError):  # no line came
                    ending = self._serve(process.stdin, process.stdout)
        except OSError as error:
            ending = Status("failed", f"its process failed: {error}")
        finally:
            self._report(ending)

    def _serve(self, requests: IO[str], replies: IO[str]) -> Status:
        """Pass requests to the process until none has come for a while, and return the status after that."""
        while (status := Status(**json.loads(replies.readline()))).state == "downloading":
            self._report(status)
        if status.state == "failed":
            return Status("failed", fit_line(redact(status.detail), _CAUSE_CHARS))
        self._report(status)
        while True:
            try:
                role, text, future = self._requests.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                return Status("stopped")
            try:
                print(json.dumps([role, text]), file=requests, flush=True)
                future.set_result(bytes.fromhex(json.loads(replies.readline())))
            finally:
                if not future.done():
                    future.set_exception(ModelStoppedError())

    def _report(self, status: Status) -> None:
        with self._changed:
            self._status, self._since = status, time.monotonic()
            while not self._requests.empty():
                self._requests.get()[2].set_exception(ModelStoppedError())
            self._changed.notify_all()


def is_extra_installed() -> bool:
    return find_spec("fastembed") is not None


def find_embedder(settings: SearchSettings) -> Embedder | None:
    """Return the model that the settings name, if search by meaning is on. A process has each model once."""
    return _share(settings.model) if settings.by_meaning and is_extra_installed() else None


_share = cache(Embedder)
