"""OpenAI's Chat Completions API, and the many servers that copy it."""

from typing import Any

import openai

from hermes_mcp.summarizers.llm.chat import STAND_IN_KEY, Chat, Ending, Prompt, Reply
from hermes_mcp.summarizers.llm.endpoint import Endpoint
from hermes_mcp.summarizers.llm.failures import RequestError
from hermes_mcp.summarizers.llm.responses import Response, read_response

_ENDINGS: dict[str | None, Ending] = {
    "stop": "complete",
    "eos": "complete",
    "length": "length",
    "content_filter": "refusal",
}
# OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"


class _OpenAIChat:
    def __init__(self, endpoint: Endpoint) -> None:
        self._model = endpoint.model
        self._limit = _NEW_LIMIT if endpoint.is_providers_own else _OLD_LIMIT
        self._client = openai.AsyncOpenAI(
            api_key=STAND_IN_KEY,
            base_url=endpoint.url,
            max_retries=0,
            timeout=None,
            http_client=openai.DefaultAsyncHttpxClient(**endpoint.build_http_options()),
        )
        self._completions = self._client.chat.completions.with_raw_response

    async def send(self, prompt: Prompt, effort: str | None) -> Reply:
        limit = self._limit
        try:
            return read_response(await self._create(prompt, limit, effort), _read_completion)
        except RequestError as error:
            if not (limit == _OLD_LIMIT and error.status == 400 and _NEW_LIMIT in str(error)):
                raise
        self._limit = _NEW_LIMIT
        return await self.send(prompt, effort)

    async def close(self) -> None:
        await self._client.close()

    async def _create(self, prompt: Prompt, limit: str, effort: str | None) -> Response:
        options: dict[str, Any] = {limit: prompt.max_tokens} | (
            {"reasoning_effort": effort} if effort else {}
        )
        try:
            raw = await self._completions.create(
                model=self._model,
                messages=[
                    {"role": "system", "content": prompt.instructions},
                    {"role": "user", "content": prompt.material},
                ],
                **options,
            )
        except openai.APIStatusError as error:
            return error.response
        except openai.APIError as error:
            raise RequestError(str(error.__cause__ or "") or error.message) from None
        response: Response = raw.http_response
        return response


def _read_completion(completion: Any) -> tuple[str, Ending]:
    choice = completion["choices"][0]
    message, ending = choice["message"], _ENDINGS.get(choice.get("finish_reason"), "unfinished")
    return _join_text(message.get("content")), "refusal" if message.get("refusal") else ending


def _join_text(content: str | list[dict[str, str]] | None) -> str:
    """Return a reply's text, which some servers send in parts."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part["type"] == "text")


def connect(endpoint: Endpoint) -> Chat:
    return _OpenAIChat(endpoint)
