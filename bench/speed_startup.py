"""From the start of a server's process to its list of tools."""

import sys
import tempfile
import time

from mcp import Client, StdioServerParameters

from bench.speed_figures import Figure, ratio

STARTS = 9
_OURS = ["-m", "hermes_mcp"]
_EMPTY = ["-c", "from mcp.server.mcpserver import MCPServer; MCPServer('empty').run()"]


async def startup() -> list[Figure]:
    with tempfile.TemporaryDirectory() as home:
        pairs = [(await _start(_OURS, home), await _start(_EMPTY, home)) for _ in range(1 + STARTS)]
    ours, empty = zip(*pairs[1:], strict=True)  # the first pair compiled the bytecode
    return [ratio("Process start to tools/list", ours, empty, "an empty server", 1.3)]


async def _start(arguments: list[str], home: str) -> float:
    # A cache of their own gives both servers bytecode, even where the packages' folders are read-only.
    environment = {"HOME": home, "HERMES_MCP_HOME": home, "PYTHONPYCACHEPREFIX": home}
    server = StdioServerParameters(command=sys.executable, args=arguments, env=environment)
    start = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        return time.perf_counter() - start
