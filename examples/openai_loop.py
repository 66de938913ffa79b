"""An agent loop on OpenAI's chat API that keeps its own context short. It can read the current folder.

    OPENAI_API_KEY=... python openai_loop.py MODEL "Read README.md and explain this project."

Set OPENAI_BASE_URL for any compatible server.
"""

import asyncio
import json
import os
import sys
import uuid
from pathlib import Path

from mcp import Client, StdioServerParameters
from openai import AsyncOpenAI

TRIGGER_TOKENS = 40_000
# Without `env`, the SDK would hide the HERMES_MCP_ settings and the summarizer's key from the server.
SERVER = StdioServerParameters(command=sys.executable, args=["-m", "hermes_mcp"], env=dict(os.environ))
READ_FILE = {
    "name": "read_file",
    "description": "Read a text file in the current folder.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}


async def main(model: str, task: str) -> None:
    session = {"session_id": str(uuid.uuid4())}
    messages = [{"role": "user", "content": task}]
    async with Client(SERVER) as hermes, AsyncOpenAI() as openai:
        # With recall, the model can get back whatever a compaction took out.
        recall = next(tool for tool in (await hermes.list_tools()).tools if tool.name == "recall")
        functions = [
            READ_FILE,
            {"name": recall.name, "description": recall.description, "parameters": recall.input_schema},
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        while True:
            messages = await compacted(hermes, session, messages)
            completion = await openai.chat.completions.create(model=model, messages=messages, tools=tools)
            reply = completion.choices[0].message
            messages.append(reply.to_dict())
            if reply.content:
                print(reply.content)
            if not reply.tool_calls:
                return
            for call in reply.tool_calls:
                arguments = json.loads(call.function.arguments)
                output = await run_tool(hermes, session, call.function.name, arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": output})


async def compacted(hermes: Client, session: dict, messages: list) -> list:
    """Safe on every turn: below the trigger the history comes back as it was, so the prompt cache holds."""
    arguments = {**session, "messages": messages, "format": "openai", "trigger_tokens": TRIGGER_TOKENS}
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
