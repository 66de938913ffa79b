"""Done: commits, and the commands and calls that changed something other than a file's text."""

import re
from collections.abc import Iterator

from hermes_mcp.compaction import actions, outputs
from hermes_mcp.compaction.actions import one_line
from hermes_mcp.compaction.narrative import Item
from hermes_mcp.conversation import Call, Result
from hermes_mcp.summarizers.extractive.plain import joined, statements
from hermes_mcp.summarizers.extractive.plans import is_planning
from hermes_mcp.summarizers.extractive.stretch import Exchange, Stretch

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
    r"""\bgit commit\b[^\n]*?-a?m ?(?:"\$\(cat <<-?['"]?(\w+)['"]?\n(.*?)\n\s*\1|(["'])(.*?)\3)""", re.DOTALL
)
_COMMIT_HASH = re.compile(r"^\[[^\]\n]* ([0-9a-f]{7,12})\]", re.MULTILINE)
_NOT_COMMITTED = re.compile(r"nothing (?:added )?to commit|no changes added|Failed$|hook.*fail", re.MULTILINE)
_TRAILER = re.compile(r"^(?:[\w-]+-[Bb]y:|\W*Generated with).*", re.MULTILINE)


def read(stretch: Stretch) -> Iterator[Item]:
    for exchange in stretch.exchanges:
        for item in _effects(exchange, exchange.result) if exchange.result else ():
            stretch.quoted.add(exchange.call.ref)
            yield item


def commit_message(exchange: Exchange) -> str:
    found = _COMMIT_MESSAGE.search(exchange.command[:8_000]) if "git commit" in exchange.command else None
    if not (found and exchange.result):
        return ""
    output = exchange.result.text
    was_made = _COMMIT_HASH.search(output) or not (exchange.failed or _NOT_COMMITTED.search(output[-2_000:]))
    return (found[2] or found[4] or "").strip() if was_made else ""


def _effects(exchange: Exchange, result: Result) -> Iterator[Item]:
    call = exchange.call
    if outputs.was_declined(result):
        yield Item("decisions", f"The user declined {actions.describe(call, 120)}", 4.5, exchange.step)
    elif message := commit_message(exchange):
        subject, _, body = message.partition("\n")
        commit = _COMMIT_HASH.search(result.text)
        pushed = " and pushed" if "git push" in exchange.command and not exchange.failed else ""
        name = f" {commit[1]}" if commit else ""
        yield Item("done", f"Committed{pushed}{name}: {one_line(subject, 200)}", 5.5, exchange.step)
        if details := statements(re.sub(r"\n(?=\w)", " ", _TRAILER.sub("", body))):
            yield Item("done", f"Its message: {one_line(joined(details), 420)}", 3, exchange.step)
    elif exchange.failed:
        return
    elif commands := _CHANGING_COMMAND.findall(exchange.command.partition("<<")[0][:2_000]):
        ran = "; ".join(
            actions.short_command(command.removesuffix(" 2>"), 420) for command in dict.fromkeys(commands[:3])
        )
        yield Item("done", f"Ran `{ran}`", 4.2, exchange.step)
    elif exchange.is_service and _changes_something(call):
        arguments = ", ".join(f"{key.rpartition('.')[2]}={value}" for key, value in call.fields.items())
        answer = one_line(result.text.replace('"', ""), 100)
        text = f'Called {call.tool}({one_line(arguments, 320)}), which returned "{answer}" ({result.ref})'
        yield Item("done", text, 6.5, exchange.step)


def _changes_something(call: Call) -> bool:
    return bool(_CHANGING_TOOL.search(call.tool)) and not (
        _READING_TOOL.search(call.tool) or is_planning(call)
    )
