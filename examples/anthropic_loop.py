"""An agent loop on Anthropic's API that keeps its own context short. It can read the current folder.

ANTHROPIC_API_KEY=... python anthropic_loop.py MODEL "Read README.md and explain this project."
"""

import asyncio
import os
import sys
import uuid
from pathlib import Path

from anthropic import AsyncAnthropic
from mcp import Client, StdioServerParameters

TRIGGER_TOKENS = 40_000
# Without `env`, the SDK would hide the API key and any HERMES_MCP_ setting from the server.
SERVER = StdioServerParameters(command=sys.executable, args=["-m", "hermes_mcp"], env=dict(os.environ))
READ_FILE = {
    "name": "read_file",
    "description": "Read a text file in the current folder.",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}


async def main(model: str, task: str) -> None:
    session = {"session_id": str(uuid.uuid4())}
    messages = [{"role": "user", "content": task}]
    async with Client(SERVER) as hermes, AsyncAnthropic() as anthropic:
        # With recall, the model can get back whatever a compaction took out.
        recall = next(tool for tool in (await hermes.list_tools()).tools if tool.name == "recall")
        tools = [
            READ_FILE,
            {"name": recall.name, "description": recall.description, "input_schema": recall.input_schema},
        ]
        while True:
            messages = await compacted(hermes, session, messages)
            reply = await anthropic.messages.create(
                model=model, max_tokens=8_000, messages=messages, tools=tools
            )
            messages.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
            results = []
            for block in reply.content:
                if block.type == "text":
                    print(block.text)
                elif block.type == "tool_use":
                    output = await run_tool(hermes, session, block.name, block.input)
                    results.append({"type": "tool_result", "tool_use_id": block.id, "content": output})
            if not results:
                return
            messages.append({"role": "user", "content": results})


async def compacted(hermes: Client, session: dict, messages: list) -> list:
    """Safe on every turn: below the trigger the history comes back as it was, so the prompt cache holds."""
    arguments = {**session, "messages": messages, "format": "anthropic", "trigger_tokens": TRIGGER_TOKENS}
    answer = await hermes.call_tool("compress_context", arguments)
    if answer.is_error:
        raise RuntimeError(answer.content[0].text)
    result = answer.structured_content
    if result["status"] == "compacted":
        print(f"[compacted {result['tokens_before']:,} tokens to {result['tokens_after']:,}]")
    return result["messages"]


async def run_tool(hermes: Client, session: dict, name: str, arguments: dict) -> str:
    if name == "recall":
        return (await hermes.call_tool("recall", {**arguments, **session})).content[0].text
    try:
        path = Path(arguments["path"]).resolve().relative_to(Path.cwd())  # refuses a path outside the folder
        return path.read_text(encoding="utf-8")
    except (KeyError, OSError, ValueError) as error:
        return f"Error: {error}"


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
