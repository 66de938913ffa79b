import asyncio
import threading
from types import SimpleNamespace

from hermes_mcp.server.threads import Threads, mark_heavy_calls


async def test_compactions_take_turns_and_a_read_passes_them():
    asyncio.get_running_loop().set_default_executor(Threads())
    release = threading.Event()

    def compact():
        assert release.wait(30)
        return threading.get_ident()

    def call(tool, work):
        return mark_heavy_calls(SimpleNamespace(params={"name": tool}), lambda _: asyncio.to_thread(work))

    *threads, _ = await asyncio.gather(
        *(call("compress_context", compact) for _ in range(50)), call("get_summary", release.set)
    )
    assert len(set(threads)) <= 2
