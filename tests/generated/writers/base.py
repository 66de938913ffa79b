"""What the writers of all formats share: marked texts, ids, and the loop that picks steps."""

import base64
import random
import re
from dataclasses import dataclass
from itertools import count

MARKER = re.compile(r"zq[a-z]\d+x\d+z")
_WORDS = re.findall(
    r"\w+",
    "the a of in to and not because fails passed error order total index cache token parser record column "
    "buffer queue socket header window branch ledger packet cursor schema bundle router stream 注文 café",
)
_TOOLS = ("read_file", "write_file", "bash", "grep")


@dataclass(frozen=True)
class Conversation:
    """A valid history, in the batches in which it grew: each is one reply, or one message from the client."""

    format: str
    batches: list
    # Each text and encoded file that must never be lost, by its marker.
    originals: dict

    def between(self, start, end=None):
        return [message for batch in self.batches[start:end] for message in batch]


class Writer:
    """Writes one conversation. Every step starts and ends where it is the model's turn."""

    format = ""

    def __init__(self, seed):
        self.random = random.Random(f"{self.format} {seed}")
        self.batches, self.originals = [], {}
        self._prefix, self._numbers = f"zq{self.format[0]}{seed}x", count()
        self._oversize_rate = self.pick(0, 0, 0, 0.06)

    def steps(self):
        """Each kind of step, with its weight."""
        raise NotImplementedError

    def begin(self):
        self.request()

    def end(self):
        if self.chance(0.4):
            self.reply()

    def chat(self):
        self.reply()
        self.request()

    def write(self):
        steps = self.steps()
        self.begin()
        for step in self.random.choices(list(steps), list(steps.values()), k=self.random.randint(5, 9)):
            step()
        self.end()
        return Conversation(self.format, self.batches, self.originals)

    def add(self, *messages):
        self.batches.append(list(messages))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def maybe(self, probability, make):
        """A list of what `make` returns, or an empty one."""
        return [make()] if self.chance(probability) else []

    def sometimes(self, probability, **fields):
        return fields if self.chance(probability) else {}

    def parallel(self):
        return range(self.pick(1, 1, 1, 1, 2, 3))

    def id(self, prefix):
        return f"{prefix}_{next(self._numbers)}"

    def marker(self):
        return f"{self._prefix}{next(self._numbers)}z"

    def text(self, words=5, *, may_be_oversized=False):
        """A text that starts with a word of its own."""
        if may_be_oversized and self.chance(self._oversize_rate):
            words = self.random.randint(400, 900)
        marker, chosen = self.marker(), self.random.choices(_WORDS, k=words)
        lines = (" ".join(chosen[start : start + 12]) for start in range(0, words, 12))
        self.originals[marker] = f"{marker} " + ".\n".join(lines)
        return self.originals[marker]

    def prose(self):
        return self.text(self.pick(4, 8, 16), may_be_oversized=True)

    def output(self):
        return self.text(self.pick(5, 70, 90, 130), may_be_oversized=True)

    def file(self):
        """A file's bytes in base64."""
        marker = self.marker()
        self.originals[marker] = base64.b64encode(marker.encode() * 3).decode()
        return self.originals[marker]

    def sealed(self):
        """A signature or encrypted content, which serves the provider alone."""
        return base64.b64encode(self.random.randbytes(12)).decode()

    def url(self):
        return f"https://example.com/{self.marker()}"

    def tool(self):
        """A tool's name and arguments. The first is short and unique, so that it names the call."""
        name, path = self.pick(*_TOOLS), f"src/{self.marker()}.py"
        if name == "write_file":
            return name, {"path": path, "content": self.output()}
        return name, {"command": f"pytest {path}"} if name == "bash" else {"path": path}
