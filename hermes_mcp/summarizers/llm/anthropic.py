"""Anthropic's Messages API."""

from inspect import signature
from typing import Any

import anthropic

from hermes_mcp.summarizers.llm.chat import STAND_IN_KEY, Chat, Ending, Prompt, Reply
from hermes_mcp.summarizers.llm.endpoint import Endpoint
from hermes_mcp.summarizers.llm.failures import RequestError
from hermes_mcp.summarizers.llm.responses import read_response

_ENDINGS: dict[str | None, Ending] = {
    "end_turn": "complete",
    "stop_sequence": "complete",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
# Newer SDKs would hand our requests to the process's tracer. Older ones have neither that nor the switch.
_UNTRACED: dict[str, Any] = (
    {"open_telemetry": False} if "open_telemetry" in signature(anthropic.AsyncAnthropic).parameters else {}
)


class _AnthropicChat:
    def __init__(self, endpoint: Endpoint) -> None:
        self._model = endpoint.model
        self._client = anthropic.AsyncAnthropic(
            api_key=STAND_IN_KEY,
            base_url=endpoint.url.removesuffix("/v1"),  # the SDK adds it
            max_retries=0,
            timeout=None,
            http_client=anthropic.DefaultAsyncHttpxClient(**endpoint.build_http_options()),
            **_UNTRACED,
        )
        self._messages = self._client.messages.with_raw_response

    async def send(self, prompt: Prompt, effort: str | None) -> Reply:
        # Older SDKs have no argument for it.
        options: dict[str, Any] = {"extra_body": {"output_config": {"effort": effort}}} if effort else {}
        try:
            raw = await self._messages.create(
                model=self._model,
                max_tokens=prompt.max_tokens,
                system=prompt.instructions,
                messages=[{"role": "user", "content": prompt.material}],
                **options,
            )
            response = raw.http_response
        except anthropic.APIStatusError as error:
            response = error.response
        except anthropic.APIError as error:
            raise RequestError(str(error.__cause__ or "") or error.message) from None
        return read_response(response, _read_message)

    async def close(self) -> None:
        await self._client.close()


def _read_message(message: Any) -> tuple[str, Ending]:
    text = "".join(block["text"] for block in message["content"] if block.get("type") == "text")
    return text, _ENDINGS.get(message.get("stop_reason"), "unfinished")


def connect(endpoint: Endpoint) -> Chat:
    return _AnthropicChat(endpoint)
