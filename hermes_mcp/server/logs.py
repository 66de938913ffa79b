"""The server's log: to stderr, and without conversation text."""

import logging
import traceback


class _Formatter(logging.Formatter):
    def formatException(self, exc_info: tuple[object, BaseException | None, object]) -> str:
        """Say where an error was raised and its type, but not its message, which may quote a request."""
        return "\n".join(map(_format_without_message, _list_leaves(exc_info[1])))


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("hermes_mcp").setLevel(logging.INFO)


def _list_leaves(error: BaseException | None) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for member in error.exceptions for leaf in _list_leaves(member)]
    return [error] if error else []


def _format_without_message(error: BaseException) -> str:
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
