"""OpenAI's Chat Completions API, and the many servers that copy it."""

from typing import Any

import openai
from openai.types.chat import ChatCompletion

from hermes_mcp.summarizers.llm.chat import STAND_IN_KEY, Chat, Ending, Prompt, Reply, RequestError
from hermes_mcp.summarizers.llm.endpoint import Endpoint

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
        self._completions = self._client.chat.completions

    async def send(self, prompt: Prompt) -> Reply:
        limit = self._limit
        try:
            return _read_reply(await self._create(prompt, limit))
        except openai.APIStatusError as error:
            if limit == _OLD_LIMIT and error.status_code == 400 and _NEW_LIMIT in error.message:
                self._limit = _NEW_LIMIT
                return await self.send(prompt)
            raise RequestError(
                error.body or error.message, error.status_code, error.response.headers
            ) from None
        except openai.APIError as error:
            raise RequestError(str(error.__cause__ or "") or error.message) from None

    async def close(self) -> None:
        await self._client.close()

    async def _create(self, prompt: Prompt, limit: str) -> ChatCompletion:
        options: dict[str, Any] = {limit: prompt.max_tokens}
        completion: ChatCompletion = await self._completions.create(
            model=self._model,
            messages=[
                {"role": "system", "content": prompt.instructions},
                {"role": "user", "content": prompt.material},
            ],
            **options,
        )
        return completion


def _read_reply(completion: ChatCompletion) -> Reply:
    if error := getattr(completion, "error", None):  # a router's way to report a failure after status 200
        raise RequestError(error)
    choice, usage = completion.choices[0], completion.usage
    return Reply(
        text=_join_text(choice.message.content),
        ending="refusal" if choice.message.refusal else _ENDINGS.get(choice.finish_reason, "unfinished"),
        input_tokens=int(usage.prompt_tokens or 0) if usage else 0,
        output_tokens=int(usage.completion_tokens or 0) if usage else 0,
    )


def _join_text(content: str | list[dict[str, str]] | None) -> str:
    """Return a reply's text, which some servers send in parts."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part["type"] == "text")


def connect(endpoint: Endpoint) -> Chat:
    return _OpenAIChat(endpoint)
