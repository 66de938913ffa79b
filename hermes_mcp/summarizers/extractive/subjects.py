"""What a call ran, without the options, pipes and folders that change from one try to the next."""

import re
from dataclasses import dataclass
from itertools import takewhile

from hermes_mcp.compaction.actions import is_viewer
from hermes_mcp.summarizers.extractive.stretch import Exchange

_CHECK = re.compile(
    r"test|spec\b|lint|check\b|build|compile|\b(?:tsc|mypy|ruff|vet|make|tox|pyright|clippy|credo)\b"
)
_RUNNERS = frozenset({"sudo", "time", "timeout", "env", "npx", "uv", "poetry", "bundle", "exec", "run", "do"})
_INCIDENTAL = re.compile(
    r"(?:echo|sleep|which|test|\[|wc|pwd|export|source|cd|set|diff|for|done|git status)(?: |$)"
)
_FILE_COMMAND = re.compile(r"(?:mkdir|rm|cp|mv|chmod|git add)$")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*(?:"|$)|'[^']*(?:'|$)""", re.DOTALL)
_SELECTION = re.compile(r"(?<= )(?:-[kt]|-run|--(?:grep|filter|only|lf|collect-only))\b[ =]?\S*|::\S+")
_NOT_AN_OPERAND = re.compile(r"-|\d+$|\d?[<>]|\w+=")


@dataclass(frozen=True)
class Subject:
    program: str
    """With its subcommand: `cargo test`."""
    targets: tuple[str, ...] = ()
    """An option that selects only some tests is one of them, and starts with a dash."""

    def __str__(self) -> str:
        return "\t".join([self.program, *self.targets])

    @classmethod
    def parse(cls, text: str) -> "Subject":
        program, *targets = text.split("\t")
        return cls(program, tuple(targets))

    @property
    def is_check(self) -> bool:
        return bool(_CHECK.search(self.program))

    def retries(self, earlier: "Subject") -> bool:
        """A check of everything also speaks for a check of one part."""
        if self.program != earlier.program:
            return False
        if not self.targets:
            return self.is_check or not earlier.targets
        now, before = set(self.targets), set(earlier.targets)
        if "test" not in self.program:
            return not now.isdisjoint(before)
        selections = {target for target in now | before if target.startswith("-")}
        return now & selections <= before and bool(before) and before - selections <= now


def subject_of(exchange: Exchange) -> Subject | None:
    """Of several commands in a row, the last check, or else the first that does real work."""
    if not exchange.command:
        return Subject(exchange.call.tool) if exchange.is_service else None
    script = _QUOTED.sub(" ", exchange.command.partition("<<")[0][:2_000])
    subjects = list(filter(None, map(_subject, re.split(r"&&|[;\n()]", script))))
    checks = [subject for subject in reversed(subjects) if subject.is_check]
    others = sorted(subjects, key=lambda subject: bool(_FILE_COMMAND.match(subject.program)))
    return next(iter(checks + others), None)


def _subject(command: str) -> Subject | None:
    command = command.partition("|")[0]
    selections = [f"-{selection[:80]}" for selection in _SELECTION.findall(command)]
    argv = [word for word in _SELECTION.sub("", command).split() if not _NOT_AN_OPERAND.match(word)]
    argv = [word for at, word in enumerate(argv) if word not in _RUNNERS or at > 2]
    if not argv or _INCIDENTAL.match(" ".join(argv)) or is_viewer(command.strip()):
        return None
    subcommand = list(takewhile(lambda word: "/" not in word and "." not in word, argv[1:2]))
    program = " ".join([_name(argv[0]), *subcommand])
    if program.startswith("git "):  # a push or a commit is tried again with other words
        return Subject(program)
    return Subject(program, (*map(_name, argv[1 + len(subcommand) : 12]), *selections))


def _name(path: str) -> str:
    return path.partition(":")[0].rstrip("/").rpartition("/")[2][:80]
