"""The server's instructions, and the prompts by which a person carries work from one chat to the next."""

import json
from importlib.resources import files

from mcp import types

from hermes_mcp.compactor import Compactor
from hermes_mcp.errors import InputError

DEFINITIONS = [
    types.Prompt(
        name="handoff",
        title="Save this chat",
        description="Save the state of this work, so that a new chat can continue it.",
        arguments=[types.PromptArgument(name="session_id", description="A name for it, such as tax-return.")],
    ),
    types.Prompt(
        name="resume",
        title="Continue saved work",
        description="Load saved work into this chat.",
        arguments=[types.PromptArgument(name="session_id", description="Its name. Leave empty to choose.")],
    ),
]


def read_text(name: str) -> str:
    return (files(__package__) / "texts" / f"{name}.md").read_text(encoding="utf-8").strip()


async def get_prompt(compactor: Compactor, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    # A prompt has one argument, so clients that call it `name` or `session` are understood too.
    session_id = next(iter((params.arguments or {}).values()), "").strip()
    quoted = json.dumps(session_id, ensure_ascii=False)
    if params.name == "handoff":
        choice = (
            quoted
            if session_id
            else "the one that this chat already uses, or else a short name of your choice"
        )
        prompt = read_text("handoff").format(session_id=choice)
    elif params.name != "resume":
        raise InputError(f"There is no prompt {params.name[:80]!r}. The prompts are handoff and resume.")
    elif session_id:
        summary = await compactor.get_summary(session_id=session_id)
        prompt = read_text("resume").format(session_id=quoted, summary=summary)
    else:
        prompt = read_text("choose").format(sessions=await compactor.get_summary(session_id="*"))
    content = types.TextContent(type="text", text=prompt)
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])
