"""Run with mcp 1.x: calls compress_context with each line of stdin, and prints the outcomes."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, McpError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamablehttp_client


def connect(target, *arguments):
    if target.startswith("http://"):
        return (sse_client if target.endswith("/sse") else streamablehttp_client)(target, timeout=120)
    return stdio_client(StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ)))


async def main():
    async with connect(*sys.argv[1:]) as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        for line in sys.stdin:
            try:
                result = await session.call_tool("compress_context", json.loads(line))
                print(json.dumps(result.structuredContent))
            except McpError as error:
                print(json.dumps(str(error)))


asyncio.run(main())
