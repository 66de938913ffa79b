"""What the calls achieved: runs that failed or passed, commits, other effects, and edits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile

from hermes_mcp.events.calls import describe_call, is_viewer, shorten_command
from hermes_mcp.events.outcomes import (
    extract_gist,
    extract_opening,
    find_error_lines,
    read_outcome,
    was_declined,
)
from hermes_mcp.model.conversation import Call, Result
from hermes_mcp.model.memory import Item
from hermes_mcp.summarizers.extractive.stretch import (
    Exchange,
    Stretch,
    is_planning,
    join_file_names,
    join_statements,
    split_statements,
)
from hermes_mcp.summary.index import find_defined_names
from hermes_mcp.text.language import fit_line

_CHECK = re.compile(
    r"test|spec\b|lint|check\b|build|compile|\b(?:tsc|mypy|ruff|vet|make|tox|pyright|clippy|credo)\b"
)
_RUNNERS = frozenset({"sudo", "time", "timeout", "env", "npx", "uv", "poetry", "bundle", "exec", "run", "do"})
_INCIDENTAL = re.compile(
    r"(?:echo|sleep|which|test|\[|wc|pwd|export|source|cd|set|diff|for|done|git status)(?: |$)"
)
_FILE_COMMAND = re.compile(r"(?:mkdir|rm|cp|mv|chmod|git add)$")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*(?:"|\\?$)|'[^']*(?:'|$)""", re.DOTALL)
_SELECTION = re.compile(r"(?<= )(?:-[kt]|-run|--(?:grep|filter|only|lf|collect-only))\b[ =]?\S*|::\S+")
_NOT_AN_OPERAND = re.compile(r"-|\d+$|\d?[<>]|\w+=")


_STILL_RUNNING = re.compile(r"running (?:in (?:the )?background|with session)")
_FAILURE = "failure:"
_MOST_OPEN = 50
_STALE_STEPS = 20
"""A failure that the agent walked away from this long ago did not block it."""


_VERBS = (
    "create|close|update|delete|remove|cancel|book|send|post|submit|modify|exchange|return|refund|transfer|order|pay"
    "|schedule|push|merge|rebase|revert|reset|restore|checkout|stash|tag|install|uninstall|migrate|deploy|publish"
)
_CHANGING_TOOL = re.compile(rf"(?:^|[_.-])(?:{_VERBS})(?:[_A-Z-]|$)")
_READING_TOOL = re.compile(r"(?:^|[_.-])(?:get|list|find|search|read|check)")
_CHANGING_COMMAND = re.compile(
    rf"(?:^|&& |; )((?:(?!echo|grep|cat)[\w./-]+ (?:\w+[ .])?(?:{_VERBS})(?= |$)|(?:git )?(?:mv|rm) )"
    r"""(?:"[^"]*"|[^;&|\n])*)"""
)
_COMMIT_MESSAGE = re.compile(
    r"\bgit commit\b(?:(?!\bgit commit\b)[^\n])*?-a?m ?"
    r"""(?:"\$\(cat <<-?['"]?(\w++)['"]?\n(.*?)\n[^\S\n]*+\1|(["'])(.*?)\3)""",
    re.DOTALL,
)
_COMMIT_HASH = re.compile(r"^\[[^\]\n]* ([0-9a-f]{7,12})\]", re.MULTILINE)
_NOT_COMMITTED = re.compile(r"nothing (?:added )?to commit|no changes added|Failed$|hook.*fail", re.MULTILINE)
_TRAILER = re.compile(r"^(?:[\w-]+-[Bb]y:|[^\w\n]*+Generated with).*", re.MULTILINE)


_RUN_STEPS = 6
_SMALL_CHANGE_CHARS = 130
_EDIT_CHARS = 60_000
_SEARCH = re.compile(r"^[-<]{3,} SEARCH\n", re.MULTILINE)
_DIVIDER = re.compile(r"^(?:={3,}|[+>]{3,} REPLACE)$", re.MULTILINE)
_PURPOSE = re.compile(
    r'(?:"""|doc "|/\*\*|//[/!]?|^#(?!!))[\s*]*([A-Z][^\n]{15,}(?:\n[ *#/]*[a-z][^\n]*)?)', re.MULTILINE
)


@dataclass(frozen=True)
class Subject:
    """What a call ran, without the options, pipes and folders that change from one try to the next."""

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
        """Tell whether this run tries an earlier one again. A check of everything speaks for each part."""
        if self.program != earlier.program:
            return False
        if not self.targets:
            return self.is_check or not earlier.targets
        now, before = set(self.targets), set(earlier.targets)
        if "test" not in self.program:
            return not now.isdisjoint(before)
        selections = {target for target in now | before if target.startswith("-")}
        return now & selections <= before and bool(before) and before - selections <= now


def find_subject(exchange: Exchange) -> Subject | None:
    """Find what a call ran: of several commands, the last check, or else the first that does real work."""
    if not exchange.command:
        return Subject(exchange.call.tool) if exchange.is_service else None
    script = _QUOTED.sub(" ", exchange.command.partition("<<")[0][:2_000])
    subjects = list(filter(None, map(_parse_subject, re.split(r"&&|[;\n()]", script))))
    checks = [subject for subject in reversed(subjects) if subject.is_check]
    others = sorted(subjects, key=lambda subject: bool(_FILE_COMMAND.match(subject.program)))
    return next(iter(checks + others), None)


def _parse_subject(command: str) -> Subject | None:
    command = command.partition("|")[0]
    selections = [f"-{selection[:80]}" for selection in _SELECTION.findall(command)]
    argv = [word for word in _SELECTION.sub("", command).split() if not _NOT_AN_OPERAND.match(word)]
    argv = [word for at, word in enumerate(argv) if word not in _RUNNERS or at > 2]
    if not argv or _INCIDENTAL.match(" ".join(argv)) or is_viewer(command.strip()):
        return None
    subcommand = list(takewhile(lambda word: "/" not in word and "." not in word, argv[1:2]))
    program = " ".join([_get_base_name(argv[0]), *subcommand])
    if program.startswith("git "):  # a push or a commit is tried again with other words
        return Subject(program)
    return Subject(program, (*map(_get_base_name, argv[1 + len(subcommand) : 12]), *selections))


def _get_base_name(path: str) -> str:
    return path.partition(":")[0].rstrip("/").rpartition("/")[2][:80]


@dataclass
class _Failure:
    item: Item
    changed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Run:
    exchange: Exchange
    result: Result
    subject: Subject

    @property
    def is_check(self) -> bool:
        return bool(self.exchange.command) and (bool(self.exchange.tally) or self.subject.is_check)


def read_runs(stretch: Stretch) -> Iterator[Item]:
    """Yield failures, what fixed them, and the last result of each test or check."""
    earlier = stretch.find_earlier(_FAILURE)
    failures = {Subject.parse(item.topic.removeprefix(_FAILURE)): _Failure(item) for item in earlier}
    stretch.retired |= {item.topic for item in earlier}
    checks: dict[tuple[str, bool], tuple[_Run, bool]] = {}
    for exchange in stretch.exchanges:
        for failure in failures.values():
            failure.changed += exchange.changed
        if not (run := _make_run(stretch, exchange)):
            continue
        fault = _find_fault(run)
        for subject in [subject for subject in failures if run.subject.retries(subject)]:
            yield _close_failure(failures.pop(subject), exchange.step, passed=not fault)
        if fault:
            text = f"{_name_run(exchange)} failed: {fault}{_quote_comment(stretch, exchange.step)}"
            failures[run.subject] = _Failure(
                Item("blocked", text, 7, exchange.step, f"{_FAILURE}{run.subject}")
            )
            # Bounds the work in a history of thousands of failures, of which the newest matter.
            if len(failures) > _MOST_OPEN:
                del failures[next(iter(failures))]
        if fault or run.is_check:
            stretch.quoted.add(exchange.call.ref)
        if run.is_check:
            checks.pop((run.subject.program, True), None)
            checks[run.subject.program, bool(run.subject.targets)] = run, bool(fault)
    yield from (_keep_failure(failure, subject, stretch.last) for subject, failure in failures.items())
    yield from _describe_last_runs(stretch, list(checks.values()))


def _make_run(stretch: Stretch, exchange: Exchange) -> _Run | None:
    subject, result = find_subject(exchange), exchange.result
    if not (subject and result) or result.typed or was_declined(result):
        return None
    if _STILL_RUNNING.search(result.text[:300]):
        stretch.quoted.add(exchange.call.ref)
        return None
    return _Run(exchange, result, subject)


def _describe_last_runs(stretch: Stretch, checks: list[tuple[_Run, bool]]) -> Iterator[Item]:
    for rank, (run, failed) in enumerate(sorted(checks, key=lambda check: -check[0].exchange.step)):
        step, topic = run.exchange.step, f"check:{run.subject.program}"
        ending = run.exchange.tally or ("failed" if failed else extract_gist(run.result, 320) or "no output")
        comment = _quote_comment(stretch, step)
        text = f"Last run of {_name_run(run.exchange)}: {ending}{comment} ({run.result.ref})"
        stretch.retired.add(f"{topic}, in part")
        yield Item(
            "context", text, max(2, 7.5 - rank * 0.6), step, topic + ", in part" * bool(run.subject.targets)
        )


def _find_fault(run: _Run) -> str:
    outcome = read_outcome(run.exchange.call, run.result)
    counts_failures = bool(re.search(r"\b[1-9]\d* (?:fail|error)|Failures: [1-9]|^FAIL", run.exchange.tally))
    # A pipe hides the exit status of a check, so its words count too.
    if not (outcome.failed or counts_failures or (run.is_check and outcome.error and not run.exchange.tally)):
        return ""
    lines = [fit_line(line, 190) for line in find_error_lines(run.result)[:3]]
    if not (lines or run.is_check):  # a program says first what is wrong, and a check last
        lines = [extract_opening(run.result, 240)]
    return (
        " | ".join(filter(None, [*(lines or [extract_gist(run.result, 240)]), run.exchange.tally]))
        or "no message"
    )


def _name_run(exchange: Exchange) -> str:
    if exchange.command:
        return f"`{shorten_command(exchange.command, 140)}`"
    return describe_call(exchange.call, 120)


def _quote_comment(stretch: Stretch, step: int) -> str:
    """Quote what the assistant made of a result, which is usually the cause."""
    speech = stretch.speeches.get(step + 1)
    if speech is None or speech.closes_turn:
        return ""
    said = [statement for statement in speech.said if statement.worth > 0.7]
    thought = [statement for statement in speech.thought if statement.worth > 1.5]
    quoted = stretch.quote(said or thought, 320)
    return f' Assistant: "{quoted}"' if quoted else ""


def _close_failure(failure: _Failure, step: int, *, passed: bool) -> Item:
    edits = f" after changes to {join_file_names(failure.changed, 4)}" if failure.changed else ""
    ending = f"Passed at [{step}]{edits}." if passed else f"Failed again at [{step}]."
    weight = 2 + passed * (1 + 1.5 * bool(failure.changed)) + 0.8 * ("Assistant:" in failure.item.text)
    return Item("done" if passed else "context", f"{failure.item.text} → {ending}", weight, failure.item.step)


def _keep_failure(failure: _Failure, subject: Subject, last: int) -> Item:
    age, is_check = last - failure.item.step, subject.is_check
    if age > _STALE_STEPS * (4 if is_check else 1):
        return replace(failure.item, section="context", weight=2.5 + is_check)
    return replace(failure.item, section="blocked", weight=7 if is_check or age < 5 else 5)


def read_effects(stretch: Stretch) -> Iterator[Item]:
    """Yield commits, and the commands and calls that changed something other than a file's text."""
    for exchange in stretch.exchanges:
        for item in _describe_effects(exchange, exchange.result) if exchange.result else ():
            stretch.quoted.add(exchange.call.ref)
            yield item


def find_commit_message(exchange: Exchange) -> str:
    found = _COMMIT_MESSAGE.search(exchange.command[:8_000]) if "git commit" in exchange.command else None
    if not (found and exchange.result):
        return ""
    output = exchange.result.text
    was_made = _COMMIT_HASH.search(output) or not (exchange.failed or _NOT_COMMITTED.search(output[-2_000:]))
    return (found[2] or found[4] or "").strip() if was_made else ""


def _describe_effects(exchange: Exchange, result: Result) -> Iterator[Item]:
    call = exchange.call
    if was_declined(result):
        yield Item("decisions", f"The user declined {describe_call(call, 120)}", 4.5, exchange.step)
    elif message := find_commit_message(exchange):
        subject, _, body = message.partition("\n")
        commit = _COMMIT_HASH.search(result.text)
        pushed = " and pushed" if "git push" in exchange.command and not exchange.failed else ""
        name = f" {commit[1]}" if commit else ""
        yield Item("done", f"Committed{pushed}{name}: {fit_line(subject, 200)}", 5.5, exchange.step)
        if details := split_statements(re.sub(r"\n(?=\w)", " ", _TRAILER.sub("", body))):
            yield Item("done", f"Its message: {fit_line(join_statements(details), 420)}", 3, exchange.step)
    elif exchange.failed:
        return
    elif commands := _CHANGING_COMMAND.findall(exchange.command.partition("<<")[0][:2_000]):
        ran = "; ".join(
            shorten_command(command.removesuffix(" 2>"), 420) for command in dict.fromkeys(commands[:3])
        )
        yield Item("done", f"Ran `{ran}`", 4.2, exchange.step)
    elif exchange.is_service and _changes_something(call):
        arguments = ", ".join(f"{key.rpartition('.')[2]}={value}" for key, value in call.fields.items())
        answer = fit_line(result.text.replace('"', ""), 100)
        text = f'Called {call.tool}({fit_line(arguments, 320)}), which returned "{answer}" ({result.ref})'
        yield Item("done", text, 6.5, exchange.step)


def _changes_something(call: Call) -> bool:
    return bool(_CHANGING_TOOL.search(call.tool)) and not (
        _READING_TOOL.search(call.tool) or is_planning(call)
    )


def read_edits(stretch: Stretch) -> Iterator[Item]:
    """Yield each run of edits to the same files, with its purpose and the names added or removed."""
    edits = [e for e in stretch.exchanges if e.changed and e.call.ref not in stretch.quoted]
    for names, grouped in groupby(edits, lambda edit: join_file_names(edit.changed, 4)):
        run: list[Exchange] = []
        for edit in grouped:
            if run and edit.step - run[0].step > _RUN_STEPS:
                yield from _describe_edits(stretch, names, run)
                run = []
            run.append(edit)
        yield from _describe_edits(stretch, names, run)


def find_file_notes(stretch: Stretch) -> dict[str, str]:
    """Find what each new file says of itself in its opening comment."""
    notes = {}
    for exchange in stretch.exchanges:
        old, new = _split_edit(exchange.call) if len(exchange.changed) == 1 else ("", "")
        purpose = None if old else _PURPOSE.search(new, 0, 500)
        if purpose and purpose.start() < 160:
            text = re.sub(r'\n[ *#/]*|"+(?=\s|$)|\*/', " ", purpose[1])
            notes[exchange.changed[0]] = fit_line(text.partition(". ")[0], 130)
    return notes


def _describe_edits(stretch: Stretch, names: str, run: list[Exchange]) -> Iterator[Item]:
    speeches = (stretch.speeches[edit.step].said for edit in run)
    # Where a reason comes first, `prose` keeps the two together.
    said = [text[-1] for text in speeches if text and not any(last.is_decision for last in text[-2:])]
    purposes = [
        statement
        for statement in dict.fromkeys(said)
        if statement not in stretch.quoted and statement.worth > 0.45
    ]
    stretch.quoted.update(purposes)
    sides = [_split_edit(edit.call) for edit in run]
    old, new = (find_defined_names("\n".join(texts)) for texts in zip(*sides, strict=True))
    facts = [fit_line("; ".join(purpose.without_lead_in for purpose in purposes), 360)]
    adds = "adds" if all(taken_out for taken_out, _ in sides) else "written whole, defines"
    for verb, these, those in ((adds, new, set(old)), ("removes", old, set(new))):
        listed = [name for name in these if name not in those and name not in facts[0]]
        facts += [f"{verb} {', '.join(listed[:8])}{', …' * (len(listed) > 8)}"] if listed else []
    facts += filter(None, (_describe_small_change(*pair) for pair in sides[-2:]))
    if text := "; ".join(filter(None, facts)):
        worth = max((purpose.worth for purpose in purposes), default=0.3)
        yield Item("done", f"{names}: {text}", 2.4 + min(worth, 2) * 0.8 + len(facts[1:3]) * 0.3, run[0].step)


def _split_edit(call: Call) -> tuple[str, str]:
    """Return the text that an edit took out, and the text that it put in."""
    old = [value for key, value in call.fields.items() if "old" in key.lower()]
    if old:
        new = [value for key, value in call.fields.items() if "new" in key.lower()]
        return "\n".join(old)[:_EDIT_CHARS], "\n".join(new)[:_EDIT_CHARS]
    text = max(call.fields.values(), key=len, default="")[:_EDIT_CHARS]
    if blocks := [_DIVIDER.split(block) for block in _SEARCH.split(text)[1:]]:
        return "".join(block[0] for block in blocks), "".join("".join(block[1:2]) for block in blocks)
    if "*** Begin Patch" in text or "\n@@" in text:
        lines = [line for line in text.splitlines() if not line.startswith(("+++", "---"))]
        removed, added = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "-+")
        return removed or " " * ("@@" in text), added
    return "", text


def _describe_small_change(old: str, new: str) -> str:
    """Quote an edit of a line or two, which is best told by itself."""
    before, after = ([line.strip() for line in text.splitlines() if line.strip()] for text in (old, new))
    kept = set(before) & set(after)
    removed, added = (" ⏎ ".join(line for line in lines if line not in kept) for lines in (before, after))
    if not old or not added or max(len(removed), len(added)) > _SMALL_CHANGE_CHARS or "[x]" in added:
        return ""
    return f"`{removed}` became `{added}`" if removed else f"adds `{added}`"
