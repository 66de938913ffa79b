"""Compaction for pydantic-ai, as a capability.

It shortens each request, and does not use `compact_history`: that would show the summary to the model as data
that holds no instructions, and the summary holds the user's rules.
"""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from hermes_mcp.adapters.core import (
    COMPRESS,
    COMPRESS_REPLY,
    DESCRIPTIONS,
    RECALL,
    Core,
    ModelCall,
    Options,
    surviving,
)
from hermes_mcp.adapters.threads import Thread
from hermes_mcp.summarizers.llm.chat import Reply

try:
    from pydantic_ai import FunctionToolset, RunContext, Tool
    from pydantic_ai import messages as pai
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.direct import model_request
    from pydantic_ai.models import Model, ModelRequestContext, infer_model

    from hermes_mcp.adapters.views.pydantic_ai import TRANSLATION, join_messages, split_messages
except ImportError as error:
    error.add_note("Install hermes-mcp with its `pydantic-ai` extra.")
    raise

__all__ = ["HermesCompaction"]

_TEXT = {"type": "string"}
_SCHEMAS = {
    RECALL: {"type": "object", "properties": {"ref": _TEXT, "query": _TEXT, "offset": {"type": "integer"}}},
    COMPRESS: {"type": "object", "properties": {"focus": _TEXT}},
}
_SETTINGS_OF_ANY_REQUEST = ("extra_headers", "extra_body", "openai_store")


class HermesCompaction(AbstractCapability[Any]):
    """Keeps each model request under `trigger_tokens`, and adds the tools `recall` and `compress_context`.

    The session is the run's `conversation_id`. `model` writes the narrative in place of the agent's own.
    """

    def __init__(self, *, model: Model | str | None = None, **options: Unpack[Options]) -> None:
        super().__init__()
        self._core = Core(TRANSLATION, has_model=model is not None, **options)
        self._model = None if model is None else infer_model(model)

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None  # an agent's spec cannot hold a compactor

    def get_toolset(self) -> FunctionToolset[Any]:
        async def recall(ctx: RunContext[Any], /, **arguments: Any) -> str:
            return await self._core.recall(partial(self._identify, ctx), **arguments)

        async def compress(ctx: RunContext[Any], /, **arguments: Any) -> str:
            return COMPRESS_REPLY

        # From a schema, the framework checks no arguments. It would end the run at the second wrong call.
        tools: dict[str, Any] = {RECALL: recall, COMPRESS: compress}
        return FunctionToolset(
            [
                Tool.from_schema(tools[name], name, DESCRIPTIONS[name], _SCHEMAS[name], takes_ctx=True)
                for name in tools
            ]
        )

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        with surviving():
            parameters = request_context.model_request_parameters
            call = ModelCall(
                thread=self._identify(ctx),
                messages=list(split_messages(request_context.messages)),
                system="\n\n".join(part.content for part in parameters.instruction_parts or ()),
                tools=[
                    {
                        "type": "function",
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters_json_schema,
                    }
                    for tool in (*parameters.function_tools, *parameters.output_tools)
                    if not tool.defer_loading or tool.name in parameters.revealed_tool_names
                ],
                ask=partial(self._ask, ctx, request_context),
            )
            return replace(request_context, messages=list(join_messages(await self._core.compact(call))))
        return request_context

    def _identify(self, ctx: RunContext[Any]) -> Thread:
        return self._core.identify(ctx.conversation_id or ctx.run_id, split_messages(ctx.messages))

    async def _ask(
        self, ctx: RunContext[Any], request: ModelRequestContext, system: str, prompt: str, max_tokens: int
    ) -> Reply:
        own = {} if self._model else request.model_settings or {}
        settings: Any = {name: value for name, value in own.items() if name in _SETTINGS_OF_ANY_REQUEST}
        messages = [pai.ModelRequest([pai.SystemPromptPart(system), pai.UserPromptPart(prompt)])]
        response = await model_request(self._model or request.model, messages, model_settings=settings)
        ctx.usage.incr(response.usage)
        return Reply(
            response.text or "", "length" if response.finish_reason == "length" else "complete", 0, 0
        )
