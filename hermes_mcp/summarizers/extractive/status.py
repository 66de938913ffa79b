"""Where the work stands: the goal, the to-dos, the last steps and what comes next."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from hermes_mcp.events.calls import describe_call, find_path
from hermes_mcp.model.conversation import Call
from hermes_mcp.model.memory import Item, Section
from hermes_mcp.summarizers.extractive.actions import find_commit_message
from hermes_mcp.summarizers.extractive.stretch import Exchange, Stretch, is_planning, join_file_names
from hermes_mcp.text.language import find_cues, fit_line, normalize, split_words

_TASK, _LATEST, _ANSWERED = "goal:task", "goal:latest", "goal:task:answered"
_GOAL_CHARS = 420
_BUILT_ON = "Earlier request, which later ones build on: "
_GOES_ON = re.compile(r"\W*+(?:no|nope|also|and|but|btw|this|that|it|where|what|why|how)\b", re.IGNORECASE)
_CANCELS = re.compile(r"\b(?:never ?mind|(?:forget|scratch|cancel|drop|stop) (?:that|it|about))\b")


_TEXT_KEYS = ("content", "step", "title", "subject", "task", "text", "description")
_SECTIONS: dict[str, Section | None] = {
    "completed": "done",
    "complete": "done",
    "done": "done",
    "in_progress": "in_progress",
    "blocked": "blocked",
    "pending": "next_steps",
    "not_started": "next_steps",
    "todo": "next_steps",
    "cancelled": None,
}
_WEIGHTS: dict[Section, float] = {"done": 5, "in_progress": 8, "blocked": 8, "next_steps": 7}
_CHECKBOX = re.compile(r"^[ \t+]*[-*] \[([ xX])\] (.+)$", re.MULTILINE)
_NUMBER = re.compile(r"#?(\d+)")
Entries = dict[str, tuple[str, Section | None]]


_NOW = "now"
_LAST_STEPS = 4
_PLAN_STEPS = 30


def read_goal(stretch: Stretch) -> Iterator[Item]:
    """Yield the request that set the present task, and the latest one. A finished task moves to Done."""
    task = next(iter(stretch.find_earlier(_TASK)), None)
    has_written_goal = any(not item.step for item in stretch.assignment.previous.get_section("goal"))
    stretch.retired |= {_TASK, _ANSWERED, _LATEST}
    latest: tuple[int, str] | None = None
    for number, request in _walk_turns(stretch):
        if not request:
            task = task and replace(task, topic=_TASK if request is None else _ANSWERED)
            continue
        latest = number, request
        is_cancelled = bool(_CANCELS.search(request[:200].lower()))
        if task and (is_cancelled or (task.topic == _ANSWERED and _stands_alone(request))):
            yield _close_task(task, "withdrawn" if is_cancelled else "answered")
            task = None
        elif task and task.topic == _ANSWERED and not task.text.startswith(_BUILT_ON):
            task = replace(task, text=_BUILT_ON + task.text)
        if task is None and not has_written_goal:
            task = Item("goal", fit_line(request, _GOAL_CHARS), 9, number, _TASK)
    if task:
        yield replace(task, weight=9)
    if latest and not (task and task.text == fit_line(latest[1], _GOAL_CHARS)):
        yield Item("goal", f"Latest request: {fit_line(latest[1], _GOAL_CHARS)}", 8.5, latest[0], _LATEST)


def _walk_turns(stretch: Stretch) -> Iterator[tuple[int, str | None]]:
    """Yield each request; "" where the assistant ends a turn with no question; else None."""
    last_request = ""
    for number, step in stretch.steps.items():
        if speech := stretch.speeches.get(number):
            asks = any(said.is_question for said in speech.said[-3:])
            yield number, "" if speech.closes_turn and not asks else None
        if step.request:
            last_request = step.request
            yield number, last_request
    if (latest := stretch.assignment.latest_request) and latest != last_request:
        repeated = (
            item.step
            for item in stretch.find_earlier("goal:")
            if item.text.endswith(fit_line(latest, _GOAL_CHARS))
        )
        yield next(repeated, stretch.last + 1), latest


def _stands_alone(request: str) -> bool:
    """Tell whether a request is a new task: not a question, an assent, a rule or an addition."""
    length = len(split_words(request[:400]))
    cues = find_cues(request[:16]) | (find_cues(request[:4_000]) & {"assent"} if length < 10 else set())
    follows = request.endswith(("?", "？")) or _GOES_ON.match(request) or cues & {"assent", "rule"}
    return length > 2 and not follows


def _close_task(task: Item, how: str) -> Item:
    """Move a task to Done.

    The opening request usually says what the whole conversation is for, so it stays longest.
    """
    is_opening = task.step <= 3
    text = fit_line(task.text.removeprefix(_BUILT_ON), _GOAL_CHARS if is_opening else 120)
    return Item("done", f"Earlier request, {how}: {text}", 6 if is_opening else 1, task.step)


def read_plans(stretch: Stretch) -> Iterator[Item]:
    """Yield progress from to-do tools, known by their arguments' shape, and from checklists in files."""
    plan = {item.topic: item for item in stretch.find_earlier("plan:") if item.section != "done"}
    stretch.retired |= plan.keys()
    finished = {item.topic for item in stretch.find_earlier("plan:") if item.section == "done"}
    maybe_open = set(plan)
    for exchange in (exchange for exchange in stretch.exchanges if not exchange.failed):
        entries = _read_whole_list(exchange.call)
        if entries:  # what a new list leaves out is no longer planned
            for topic in maybe_open:
                if topic in plan and plan[topic].section != "done":
                    del plan[topic]
            maybe_open.clear()
        for topic, (text, section) in (entries or _read_one_task(exchange, plan)).items():
            maybe_open.add(topic)
            old = plan.pop(topic, None)
            if old and old.section == section:
                plan[topic] = old
            elif section and not (section == "done" and topic in finished):
                plan[topic] = Item(section, fit_line(text, 240), _WEIGHTS[section], exchange.step, topic)
    yield from plan.values()
    yield from _read_checklists(stretch)


def _map_status(status: str) -> Section | None:
    return _SECTIONS.get(status.lower().replace(" ", "_").replace("-", "_"), "next_steps")


def _read_whole_list(call: Call) -> Entries:
    found: list[tuple[str, Section | None]] = []
    for key, value in call.fields.items():
        if entry := re.fullmatch(r"(\w+\.\d+\.)status", key):
            text = next(filter(None, (call.fields.get(entry[1] + name) for name in _TEXT_KEYS)), "")
            found += [(text, _map_status(value))] if text and is_planning(call) else []
        elif re.search("progress|todo", key):
            boxes = _CHECKBOX.findall(value)
            current = next((text for mark, text in boxes if mark == " "), None)
            found += [
                (text, "done" if mark != " " else "in_progress" if text == current else "next_steps")
                for mark, text in boxes
            ]
    return {f"plan:{normalize(text)}": (text, section) for text, section in found}


def _read_one_task(exchange: Exchange, plan: dict[str, Item]) -> Entries:
    """Read a call that creates one task, or updates one by its number."""
    fields = exchange.call.fields
    if not is_planning(exchange.call):
        return {}
    number = fields.get("taskId") or fields.get("task_id") or fields.get("id")
    if number is None:
        created = _NUMBER.search(exchange.result.text[:80]) if exchange.result else None
        title = fields.get("subject") or fields.get("title")
        return {f"plan:#{created[1]}": (title, "next_steps")} if created and title else {}
    old = plan.get(f"plan:#{number}")
    return {old.topic: (old.text, _map_status(fields["status"]))} if old and "status" in fields else {}


def _read_checklists(stretch: Stretch) -> Iterator[Item]:
    """Yield the boxes left empty beside newly ticked ones, which are work that was passed over."""
    skipped = {item.topic: item for item in stretch.find_earlier("box:")}
    stretch.retired |= skipped.keys()
    for exchange in stretch.exchanges:
        if not exchange.changed or "[x]" not in exchange.call.text.lower():
            continue
        written = "\n".join(value for key, value in exchange.call.fields.items() if "old" not in key.lower())
        boxes = _CHECKBOX.findall(written)
        name = join_file_names([find_path(exchange.call) or exchange.changed[0]])
        for mark, text in boxes:
            topic = f"box:{normalize(text)}"
            skipped.pop(topic, None)
            if mark == " ":
                entry = f"Not ticked in {name}: {fit_line(text, 160)}"
                skipped[topic] = Item("next_steps", entry, 4.5, exchange.step, topic)
    yield from skipped.values()


def read_status(stretch: Stretch) -> Iterator[Item]:
    """Yield In Progress and Next Steps as they stood at the last step. Each round replaces these."""
    if stretch.speeches:
        stretch.retired.add(_NOW)
        yield from _list_unverified_changes(stretch)
        yield from _read_intentions(stretch)
        yield from _describe_last_steps(stretch)
    last = stretch.steps[stretch.last]
    if last.request:
        text = f"Not yet answered at this step: {fit_line(last.request, 200)}"
        yield Item("in_progress", text, 6, stretch.last, _NOW)


def infer_next_steps(items: list[Item]) -> list[Item]:
    """Name the open task and the open failure as next steps, if nothing else is planned."""
    if any(item.section == "next_steps" for item in items):
        return []
    tasks = [item for item in items if item.section == "in_progress" and item.topic.startswith("plan:")]
    failures = [item for item in items if item.section == "blocked" and item.step]
    return [
        *(Item("next_steps", f"Finish: {task.text}", 6, task.step, _NOW) for task in tasks[:1]),
        *(
            Item("next_steps", "Deal with the failure under Blocked.", 6, last.step, _NOW)
            for last in failures[-1:]
        ),
    ]


def _list_unverified_changes(stretch: Stretch) -> Iterator[Item]:
    commits = [exchange.step for exchange in stretch.exchanges if find_commit_message(exchange)]
    tests = [exchange.step for exchange in stretch.exchanges if exchange.tally]
    for event, steps in (("commit", commits), ("test run", tests)):
        old = stretch.find_earlier(f"since {event}:")
        if steps:
            stretch.retired |= {item.topic for item in old}
        latest = max(steps, default=0)
        edits = [e for e in stretch.exchanges if e.changed and e.step > latest]
        if edits and (steps or old or event == "commit"):
            since = f"since the last {event} [{steps[-1]}]" if steps else f"with no {event} seen after"
            names = join_file_names([path for edit in reversed(edits) for path in edit.changed], 12)
            topic = f"since {event}:{stretch.last}"
            yield Item("in_progress", f"Changed {since}: {names}", 6.5, edits[-1].step, topic)


def _describe_last_steps(stretch: Stretch) -> Iterator[Item]:
    """Describe the turn's newest steps, unless it has ended."""
    for age, number in enumerate(sorted(stretch.speeches, reverse=True)[:_LAST_STEPS]):
        speech = stretch.speeches[number]
        if speech.closes_turn:
            return
        calls = [e for e in stretch.exchanges if e.step == number and e.call.ref not in stretch.quoted]
        said = stretch.quote(speech.said or speech.thought[-2:], 300)
        briefs = (_describe_briefly(e, 160 if age < 2 else 60) for e in calls[:3] if not is_planning(e.call))
        did = "; ".join(dict.fromkeys(briefs))
        if said or did:
            yield Item("in_progress", f"{said} {did}".strip(), 7.5 - age, number, _NOW)


def _describe_briefly(exchange: Exchange, limit: int) -> str:
    result = exchange.result
    if exchange.changed:
        return f"(changed {join_file_names(exchange.changed)})"
    if result and find_path(exchange.call) and "pattern" not in exchange.call.fields:
        return f"(read {join_file_names([find_path(exchange.call)])})"
    answer = "no result yet" if result is None else fit_line(result.text[len(result.lead) :], limit)
    return f"{describe_call(exchange.call, 90)} → {answer or 'no output'}"


def _read_intentions(stretch: Stretch) -> Iterator[Item]:
    """Yield what the last report leaves open or, in the middle of a turn, the latest plan."""
    for number in sorted(stretch.speeches, reverse=True)[:_PLAN_STEPS]:
        speech = stretch.speeches[number]
        if speech.closes_turn:
            if any(step.request for later, step in stretch.steps.items() if later > number):
                return  # the person has since said what comes next
            start = next((at for at, said in enumerate(speech.said) if said.is_next_step), None)
            asked = [said for said in speech.said[-3:] if said.is_question]
            if left := stretch.quote(asked if start is None else speech.said[start:], 700):
                yield Item("next_steps", left, 7, number, _NOW)
            return
        for text in (speech.said, speech.thought):
            if starts := [at for at, statement in enumerate(text) if statement.is_plan]:
                plan = [text[starts[-1]], *takewhile(lambda more: more[0].isdigit(), text[starts[-1] + 1 :])]
                yield Item("next_steps", f"Plan at that step: {stretch.quote(plan, 800)}", 6.5, number, _NOW)
                return
    yield from _read_last_announcement(stretch)


def _read_last_announcement(stretch: Stretch) -> Iterator[Item]:
    for number in sorted(stretch.speeches, reverse=True)[:_LAST_STEPS]:
        if intents := [said for said in stretch.speeches[number].said if said.is_intent]:
            yield Item("next_steps", f"Last announced: {intents[-1]}", 5, number, _NOW)
            return
