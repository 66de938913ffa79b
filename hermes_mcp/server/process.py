"""What a serving process needs on any transport: its log, its threads, and the retention setting."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from hermes_mcp import telemetry
from hermes_mcp.compactor import Compactor
from hermes_mcp.errors import HermesError, StoreError
from hermes_mcp.server.logs import log_to_stderr
from hermes_mcp.server.threads import Threads
from hermes_mcp.store import open_database
from hermes_mcp.store.protocol import Database

logger = logging.getLogger("hermes_mcp")

_HOUR, _DAY = 3_600, 86_400
_INTERRUPTED = 130
GIL_TURN_SECONDS = 0.0005
"""A quick call gives up the GIL dozens of times, and beside a compaction waits a turn to get it back."""


def run(serve: Callable[[Compactor], Awaitable[None]], owner: str | None = None) -> NoReturn:
    log_to_stderr()
    sys.setswitchinterval(GIL_TURN_SECONDS)
    compactor = Compactor(owner=owner)
    if days := compactor.settings.store.retention_days:
        database = open_database(settings=compactor.settings.store)
        threading.Thread(target=_keep_expiring, args=(database, days), daemon=True).start()

    async def serve_and_exit() -> NoReturn:
        asyncio.get_running_loop().set_default_executor(Threads())
        status = await _await_exit_status(serve(compactor))
        telemetry.flush()
        # Python would wait for threads whose caller has gone. Each write is a transaction, so none is torn.
        os._exit(status)

    asyncio.run(serve_and_exit())


async def _await_exit_status(serving: Awaitable[None]) -> int:
    try:
        await serving
    except HermesError:
        raise  # it could not start, which the command line reports
    except asyncio.CancelledError:
        return _INTERRUPTED
    except Exception:
        logger.exception("stopped by an error")
        return 1
    return 0


def _keep_expiring(database: Database, days: int) -> None:
    while True:
        # Whole days, so that the file is rewritten once a day at most, however many servers share it.
        cutoff = (time.time() // _DAY - days) * _DAY
        try:
            if count := database.expire_sessions(cutoff):
                logger.info("expired sessions=%d (store.retention_days)", count)
        except StoreError as error:
            logger.error("%s", error)
        time.sleep(_HOUR)
