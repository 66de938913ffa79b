"""Prompts answered by the model that is configured as the product's summarizer."""

import asyncio
from collections.abc import Sequence

from bench.asking import Answer, Task
from hermes_mcp.errors import SettingsError, SummarizerError
from hermes_mcp.settings import load_settings
from hermes_mcp.summarizers.llm.chat import Prompt
from hermes_mcp.summarizers.llm.effort import Effort
from hermes_mcp.summarizers.llm.endpoint import choose_endpoint
from hermes_mcp.summarizers.llm.requests import Bill, Requests, Slots, open_requests

_INSTRUCTIONS = "Do the task in the user's message, and reply with the JSON that its last lines describe."
_REPLY_TOKENS = 16_000
# The product's deadline suits a host that is waiting, and is too short for an audit.
_MIN_SECONDS = 600


class ConfiguredModel:
    def __init__(self) -> None:
        try:
            settings = load_settings().summarizer
        except SettingsError as error:
            raise ValueError(str(error)) from error
        endpoint = choose_endpoint(settings)
        if endpoint is None:
            raise ValueError(
                "No model is configured. Set summarizer.provider, "
                "or pass --exchange DIR to have the prompts written to files."
            )
        self._endpoint, self._effort = endpoint, Effort(settings.effort)
        self._seconds = max(settings.deadline_seconds, _MIN_SECONDS)

    def answer(self, tasks: Sequence[Task[Answer]]) -> list[Answer]:
        return [asyncio.run(self._answer(task)) for task in tasks]

    async def _answer(self, task: Task[Answer]) -> Answer:
        endpoint, deadline = self._endpoint, asyncio.get_running_loop().time() + self._seconds
        try:
            async with open_requests(
                endpoint, Slots(1), self._effort, Bill(endpoint.provider, endpoint.model), deadline
            ) as requests:
                try:
                    return await _ask(requests, task)
                except ValueError as error:  # one slip should not cost the whole run
                    return await _ask(requests, task, f"\nAn earlier reply could not be used: {error}")
        except TimeoutError:
            raise ValueError(f"{endpoint} did not answer {task.name} in {self._seconds:g} s.") from None
        except (SummarizerError, ValueError) as error:
            raise ValueError(f"No usable answer to {task.name} from {endpoint}: {error}") from error


async def _ask(requests: Requests, task: Task[Answer], correction: str = "") -> Answer:
    reply = await requests.send(Prompt(_INSTRUCTIONS, task.prompt + correction, _REPLY_TOKENS))
    if reply.ending in ("length", "refusal"):
        raise ValueError(f"it ended early ({reply.ending})")
    return task.read(reply.text)
