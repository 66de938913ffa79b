"""Ending the wait for a server that has stopped answering, although its machine still does.

A time limit would end honest long statements too. So a long wait makes us knock, on a new connection.
"""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SUSPECT_SECONDS = 3.0


class Watchdog:
    def __init__(self, is_frozen: Callable[[], bool]) -> None:
        self._is_frozen = is_frozen
        self._lock = threading.Lock()
        self._watched: dict[socket.socket, float] = {}
        """Since when each has been in use."""
        self._is_awake = False

    @contextmanager
    def watch(self, descriptor: int) -> Iterator[None]:
        """Cut a connection if the server freezes meanwhile, so that whoever waits on it gets an error."""
        # A copy, since libpq may close its own, whose number is then given to something else.
        with socket.socket(fileno=socket.dup(descriptor)) as copy:
            with self._lock:
                self._watched[copy] = time.monotonic()
                if not self._is_awake:
                    threading.Thread(target=self._patrol, name="hermes-mcp watchdog", daemon=True).start()
                    self._is_awake = True
            try:
                yield
            finally:
                with self._lock:
                    del self._watched[copy]

    def _patrol(self) -> None:
        while True:
            time.sleep(_SUSPECT_SECONDS / 3)
            with self._lock:
                if not self._watched:
                    self._is_awake = False
                    return
                now = time.monotonic()
                is_suspect = now - min(self._watched.values()) > _SUSPECT_SECONDS
            if is_suspect and self._is_frozen():
                self._cut_all()

    def _cut_all(self) -> None:
        with self._lock:
            for copy in self._watched:
                with suppress(OSError):
                    copy.shutdown(socket.SHUT_RDWR)
