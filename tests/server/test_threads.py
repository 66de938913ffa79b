import asyncio
import threading
from types import SimpleNamespace

from hermes_mcp.server.threads import Threads, mark_heavy_calls


def call(tool, work, *, is_huge=False):
    request = SimpleNamespace(state=SimpleNamespace(is_huge=is_huge))
    context = SimpleNamespace(params={"name": tool}, request=request)
    return mark_heavy_calls(context, lambda _: asyncio.to_thread(work))


async def test_a_small_compaction_passes_huge_ones():
    asyncio.get_running_loop().set_default_executor(Threads())
    release = threading.Event()
    *released, _ = await asyncio.gather(
        *(call("compress_context", lambda: release.wait(10), is_huge=True) for _ in range(4)),
        call("compress_context", release.set),
    )
    assert all(released)


async def test_compactions_take_turns_and_a_read_passes_them():
    asyncio.get_running_loop().set_default_executor(Threads())
    release = threading.Event()

    def compact():
        assert release.wait(30)
        return threading.get_ident()

    *threads, _ = await asyncio.gather(
        *(call("compress_context", compact) for _ in range(50)), call("get_summary", release.set)
    )
    assert len(set(threads)) <= 2
