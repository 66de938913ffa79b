"""Does one HTTP server stay quick and level under many clients and a large compaction?

python -m bench.load [--clients 50] [--seconds 60] [--megabytes 10]
"""

import argparse
import asyncio
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
from mcp import Client

from bench.serving import HttpServer, history, history_of, http_server, turn
from hermes_mcp.store import open_database
from hermes_mcp.store.access import issue_token

_LONGEST_PAUSE_SECONDS = 2
_MIX = {"get_summary": 7, "recall": 2, "compress_context": 1}
_IDLE_PROBES = 100
_PROBE_PAUSE_SECONDS = 0.05


@dataclass
class Tally:
    calls: int = 0
    errors: list[str] = field(default_factory=list)
    summary_seconds: list[float] = field(default_factory=list)
    large_seconds: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)

    async def call(self, client: Client, tool: str, **arguments):
        began = time.perf_counter()
        result = await client.call_tool(tool, arguments)
        self.calls += 1
        if result.is_error:
            self.errors.append(result.content[0].text)
        if tool == "get_summary":
            self.summary_seconds.append(time.perf_counter() - began)
        return result.structured_content


async def _agent(client: Client, name: str, until: float, tally: Tally) -> None:
    """Pauses as if for its model, then reads its summary, or at times compacts or searches."""
    chance, messages = random.Random(name), []
    while (pause := chance.uniform(0, _LONGEST_PAUSE_SECONDS)) < until - time.monotonic():
        await asyncio.sleep(pause)
        messages += turn(f"{name}-{chance.getrandbits(32):x}")
        tool = chance.choices(list(_MIX), list(_MIX.values()))[0]
        if tool == "compress_context":
            result = await tally.call(client, tool, session_id="work", messages=messages, tail_tokens=1_000)
            messages = result["messages"] if result else messages
        else:
            query = {"query": "why the job stalls"} if tool == "recall" else {}
            await tally.call(client, tool, session_id="work", **query)


def _large_request(megabytes: float) -> bytes:
    """Built once, to keep this process free for timing."""
    params = {"name": "compress_context", "arguments": {"messages": history_of("LABEL", megabytes)}}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()


async def _compact_large(http: httpx2.AsyncClient, request: bytes, tally: Tally) -> None:
    began = time.monotonic()
    new_history = request.replace(b"LABEL", b"large%d" % began)
    result = (await http.post("/mcp", content=new_history)).json()["result"]
    tally.large_seconds.append(time.monotonic() - began)
    if result.get("structuredContent", {}).get("status") != "compacted":
        tally.errors.append(result["content"][0]["text"][:200])


async def _watch_memory(server: HttpServer, until: float, tally: Tally) -> None:
    command = ["ps", "-o", "rss=", "-p", str(server.process.pid)]
    while time.monotonic() < until:
        tally.megabytes.append(int(await asyncio.to_thread(subprocess.check_output, command)) / 1024)
        await asyncio.sleep(0.5)


async def measure(home: Path, clients: int, seconds: float, megabytes: float) -> tuple[Tally, Tally, Tally]:
    """One client alone; one beside a large compaction; all beside one large compaction after another."""
    database, request = open_database(home), _large_request(megabytes)
    idle, beside, busy = Tally(), Tally(), Tally()
    async with AsyncExitStack() as stack:
        server, agents = stack.enter_context(http_server(home)), {}
        headers = {
            "Authorization": f"Bearer {issue_token(database, 'large')}",
            "Content-Type": "application/json",
        }
        http = await stack.enter_async_context(
            httpx2.AsyncClient(base_url=server.url, headers=headers, timeout=None)
        )
        for number in range(clients):
            name, mode = f"agent{number}", ("auto", "legacy")[number % 2]
            agents[name] = await stack.enter_async_context(
                server.client("http", issue_token(database, name), mode)
            )
            await idle.call(agents[name], "compress_context", session_id="work", messages=history(name, 8))
        for _ in range(_IDLE_PROBES):
            await idle.call(agents["agent0"], "get_summary", session_id="work")

        large = asyncio.create_task(_compact_large(http, request, beside))
        while not large.done():
            await beside.call(agents["agent0"], "get_summary", session_id="work")
            await asyncio.sleep(_PROBE_PAUSE_SECONDS)
        await large

        until = time.monotonic() + seconds
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_watch_memory(server, until, busy))
            for name, client in agents.items():
                tasks.create_task(_agent(client, name, until, busy))
            while time.monotonic() < until:
                await _compact_large(http, request, busy)
    return idle, beside, busy


def _milliseconds(seconds: list[float], percentile: int) -> float:
    return 1_000 * statistics.quantiles(seconds, n=100, method="inclusive")[percentile - 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--megabytes", type=float, default=10, help="of each large compaction")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        idle, beside, busy = asyncio.run(
            measure(Path(home), options.clients, options.seconds, options.megabytes)
        )

    errors = [*idle.errors, *beside.errors, *busy.errors]
    print(f"{options.clients} clients, {options.seconds:g} s: {busy.calls:,} calls, {len(errors)} errors")
    print(
        f"{options.megabytes:g} MB: {beside.large_seconds[0]:.1f} s; {len(busy.large_seconds)} more followed"
    )
    for name, tally in [
        ("idle", idle),
        ("beside the large call", beside),
        ("beside it and all clients", busy),
    ]:
        median, tail = _milliseconds(tally.summary_seconds, 50), _milliseconds(tally.summary_seconds, 95)
        ratio = tail / _milliseconds(idle.summary_seconds, 95)
        print(f"get_summary {name}: p50 {median:.0f} ms, p95 {tail:.0f} ms ({ratio:.1f} times idle)")
    size = len(busy.megabytes)
    peaks = [max(busy.megabytes[size * part // 4 : size * (part + 1) // 4]) for part in range(4)]
    print(f"peak memory by quarter: {', '.join(f'{peak:.0f}' for peak in peaks)} MB")
    if errors:
        sys.exit("\n".join(dict.fromkeys(errors)))


if __name__ == "__main__":
    main()
