"""Compaction for LangChain's `create_agent`, as middleware."""

import warnings
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Annotated, Any, NotRequired, Unpack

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
from hermes_mcp.adapters.threads import Thread, name_run
from hermes_mcp.blocking import wait_for
from hermes_mcp.summarizers.llm.chat import Reply
from hermes_mcp.summarizers.llm.function import Ask

try:
    from langchain.agents.middleware.types import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        PrivateStateAttr,
    )
    from langchain.chat_models import BaseChatModel, init_chat_model
    from langchain.tools import ToolRuntime
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config
    from langgraph.constants import TAG_NOSTREAM
    from langgraph.types import Command

    from hermes_mcp.adapters.views.langchain import TRANSLATION
except ImportError as error:
    error.add_note("Install hermes-mcp with its `langchain` extra.")
    raise

__all__ = ["HermesMiddleware"]

_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CUT_OFF = ("length", "max_tokens", "incomplete")


class _State(AgentState[Any]):
    hermes_run: NotRequired[Annotated[str, PrivateStateAttr]]
    """The name of a run that has no `thread_id`."""


class HermesMiddleware(AgentMiddleware[_State, Any]):
    """Keeps each model request under `trigger_tokens`, and adds the tools `recall` and `compress_context`.

    The session is the run's `thread_id`. `model` writes the narrative in place of the agent's own.
    """

    state_schema = _State

    def __init__(self, *, model: BaseChatModel | str | None = None, **options: Unpack[Options]) -> None:
        self._core = Core(TRANSLATION, has_model=model is not None, **options)
        self._model = init_chat_model(model) if isinstance(model, str) else model
        self.tools = self._make_tools()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        def ask(system: str, prompt: str, max_tokens: int) -> Reply:
            return _read_reply(_silence(self._model or request.model).invoke(*_write_prompt(system, prompt)))

        run = _name_new_run(request.state)
        with surviving():
            request = wait_for(self._shorten(request, run, ask))
        return _store_run(handler(request), run)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        async def ask(system: str, prompt: str, max_tokens: int) -> Reply:
            return _read_reply(
                await _silence(self._model or request.model).ainvoke(*_write_prompt(system, prompt))
            )

        run = _name_new_run(request.state)
        with surviving():
            request = await self._shorten(request, run, ask)
        return _store_run(await handler(request), run)

    async def _shorten(self, request: ModelRequest[Any], run: str | None, ask: Ask) -> ModelRequest[Any]:
        for tool in request.tools:
            if (
                isinstance(tool, BaseTool)
                and DESCRIPTIONS.get(tool.name, tool.description) != tool.description
            ):
                warnings.warn(
                    f"The agent's tool `{tool.name}` hides that of hermes-mcp. Rename it.", stacklevel=1
                )
        call = ModelCall(
            thread=self._identify(get_config(), request.state, run),
            messages=request.messages,
            system=request.system_prompt or "",
            tools=[
                tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools
            ],
            ask=ask,
        )
        return request.override(messages=await self._core.compact(call))

    def _identify(self, config: RunnableConfig, state: Any, run: str | None = None) -> Thread:
        if not (thread_id := _get_thread_id(config)):
            return self._core.identify(run or state["hermes_run"], state["messages"])
        is_nested = "|" in config["configurable"].get("checkpoint_ns", "")
        return self._core.identify(thread_id, state["messages"], is_nested=is_nested)

    def _make_tools(self) -> list[StructuredTool]:
        async def recall(
            runtime: ToolRuntime[Any, Any],
            ref: str | None = None,
            query: str | None = None,
            offset: int | None = None,
        ) -> str:
            thread = partial(self._identify, runtime.config, runtime.state)
            return await self._core.recall(thread, ref=ref, query=query, offset=offset)

        @wraps(recall)
        def recall_blocking(*arguments: Any, **named: Any) -> str:
            return wait_for(recall(*arguments, **named))

        def compress(focus: str | None = None) -> str:
            return COMPRESS_REPLY

        return [
            StructuredTool.from_function(recall_blocking, recall, RECALL, DESCRIPTIONS[RECALL]),
            StructuredTool.from_function(compress, None, COMPRESS, DESCRIPTIONS[COMPRESS]),
        ]


def _get_thread_id(config: RunnableConfig) -> str:
    given = config.get("configurable", {}).get("thread_id")
    return "" if given is None else str(given)


def _name_new_run(state: Any) -> str | None:
    return None if _get_thread_id(get_config()) or "hermes_run" in state else name_run()


def _store_run(
    response: ModelResponse[Any], run: str | None
) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
    return ExtendedModelResponse(response, Command(update={"hermes_run": run})) if run else response


def _silence(model: BaseChatModel) -> BaseChatModel:
    """Return a model that streams no tokens. `astream_events` would show them, whatever their tags."""
    if not isinstance(model, BaseChatModel):  # one that is configured for each run
        return model
    off = {"streaming": False} if getattr(model, "streaming", False) else {}
    return model.model_copy(update={"disable_streaming": True, **off})


def _write_prompt(system: str, prompt: str) -> tuple[list[AnyMessage], RunnableConfig]:
    """Write a request that stays out of the agent's stream. The model's own limit on a reply applies."""
    return [SystemMessage(system), HumanMessage(prompt)], {"tags": [TAG_NOSTREAM], "run_name": "hermes-mcp"}


def _read_reply(reply: AIMessage) -> Reply:
    is_cut_off = any(str(reply.response_metadata.get(key)).lower() in _CUT_OFF for key in _ENDING_KEYS)
    return Reply(reply.text, "length" if is_cut_off else "complete", 0, 0)
