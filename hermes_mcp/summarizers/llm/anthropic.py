"""Anthropic's Messages API."""

import anthropic

from hermes_mcp.summarizers.llm.chat import STAND_IN_KEY, Chat, Ending, Prompt, Reply, RequestError
from hermes_mcp.summarizers.llm.endpoint import Endpoint

_ENDINGS: dict[str | None, Ending] = {
    "end_turn": "complete",
    "stop_sequence": "complete",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class _AnthropicChat:
    def __init__(self, endpoint: Endpoint) -> None:
        self._model = endpoint.model
        self._client = anthropic.AsyncAnthropic(
            api_key=STAND_IN_KEY,
            base_url=endpoint.url.removesuffix("/v1"),  # the SDK adds it
            max_retries=0,
            timeout=None,
            open_telemetry=False,
            http_client=anthropic.DefaultAsyncHttpxClient(**endpoint.build_http_options()),
        )
        self._messages = self._client.messages

    async def send(self, prompt: Prompt) -> Reply:
        try:
            message = await self._messages.create(
                model=self._model,
                max_tokens=prompt.max_tokens,
                system=prompt.instructions,
                messages=[{"role": "user", "content": prompt.material}],
            )
        except anthropic.APIStatusError as error:
            raise RequestError(
                error.body or error.message, error.status_code, error.response.headers
            ) from None
        except anthropic.APIError as error:
            raise RequestError(str(error.__cause__ or "") or error.message) from None
        usage = message.usage
        read = (
            (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
            if usage
            else ()
        )
        return Reply(
            text="".join(block.text for block in message.content if block.type == "text"),
            ending=_ENDINGS.get(message.stop_reason, "unfinished"),
            input_tokens=sum(int(tokens or 0) for tokens in read),
            output_tokens=int(usage.output_tokens or 0) if usage else 0,
        )

    async def close(self) -> None:
        await self._client.close()


def connect(endpoint: Endpoint) -> Chat:
    return _AnthropicChat(endpoint)
