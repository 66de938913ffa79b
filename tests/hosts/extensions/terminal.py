"""A host in its terminal interface: keys go in, and the screen is read as a person would see it."""

import os
import select
import termios
import time
from contextlib import contextmanager

import pyte

from tests.hosts.extensions.offline import started

ROWS, COLUMNS = 300, 140
"""Tall, so that nothing scrolls out of sight."""
PATIENCE = 90


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.screen = descriptor, pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display if line.strip())

    def wait_for(self, wanted):
        """Until the screen shows this text, or this function is true."""
        deadline = time.monotonic() + PATIENCE
        while not (wanted() if callable(wanted) else wanted in self.text):
            assert time.monotonic() < deadline, f"Waited in vain for {wanted}:\n{self.text}"
            self.watch(0.2)

    def watch(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([self.descriptor], [], [], left)[0]:
                self.stream.feed(os.read(self.descriptor, 65_536))

    def press(self, keys):
        os.write(self.descriptor, keys.encode())

    def enter(self, text):
        self.press(text)
        self.wait_for(text)
        self.watch(0.5)  # or the key would count as part of a paste
        self.press("\r")


@contextmanager
def in_terminal(command, model, *, env, cwd):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    try:
        with started(command, model, env=env | {"TERM": "xterm-256color"}, cwd=cwd, terminal=theirs):
            yield Terminal(ours)
    finally:
        os.close(ours)
        os.close(theirs)
