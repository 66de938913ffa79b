"""Compaction for LangChain's `create_agent`, as middleware."""

import warnings
from collections.abc import Awaitable, Callable, Iterator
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
from hermes_mcp.adapters.views import Block, Translation, make_text, match_edits
from hermes_mcp.blocking import wait_for
from hermes_mcp.formats.base import to_text
from hermes_mcp.model.conversation import Message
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
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config
    from langgraph.constants import TAG_NOSTREAM
    from langgraph.types import Command
except ImportError as error:
    error.add_note("Install hermes-mcp with its `langchain` extra.")
    raise

__all__ = ["HermesMiddleware"]

_ARGUMENT_KEYS = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}
"""The blocks that repeat an entry of `tool_calls`, and where each has the arguments."""
_SIGNED_THINKING = ("thinking", "redacted_thinking")
_THINKING = (*_SIGNED_THINKING, "reasoning", "reasoning_content")
_MEDIA = ("audio", "video", "media")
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
        self._core = Core(_TRANSLATION, has_model=model is not None, **options)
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
        given = config.get("configurable", {})
        if given.get("thread_id") in (None, ""):
            return self._core.identify(run or state["hermes_run"], state["messages"])
        is_nested = "|" in given.get("checkpoint_ns", "")
        return self._core.identify(given["thread_id"], state["messages"], is_nested=is_nested)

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


def _name_new_run(state: Any) -> str | None:
    has_thread = get_config().get("configurable", {}).get("thread_id") not in (None, "")
    return None if has_thread or "hermes_run" in state else name_run()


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


def _view(message: AnyMessage) -> Message:
    """Show what a provider is sent of a message. An `artifact`, say, is neither counted nor archived."""
    viewed = list(_view_blocks(message))
    blocks = [block for _, block in viewed if block]
    if isinstance(message, ToolMessage):
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}
        return {"role": "user", "content": [result | {"is_error": message.status == "error"}]}
    if isinstance(message, AIMessage):
        thoughts = [own for own, block in viewed if not block and _get_kind(own) in _THINKING]
        return {"role": "assistant", "content": blocks + _view_calls(message), "thinking": thoughts}
    role = getattr(message, "role", "system" if isinstance(message, SystemMessage) else "user")
    return {"role": role, "content": blocks, "name": message.name}


def _view_blocks(message: AnyMessage) -> Iterator[tuple[Any, Block | None]]:
    """Yield each block of a message with its view. One that has none must stay as it is."""
    origin = "".join(to_text(message.response_metadata.get(key)) for key in ("model_provider", "model_name"))
    is_claude = "anthropic" in origin or "claude" in origin
    for own in [message.content] if isinstance(message.content, str) else message.content:
        kind = _get_kind(own)
        if isinstance(own, str):
            yield own, make_text(own) if own else None
        elif kind in _THINKING:
            # Claude's is bound to all that precedes it, and has to go after an edit. Others' has to stay.
            is_bound = is_claude or (kind in _SIGNED_THINKING and not origin)
            yield own, {"thinking": own.get("reasoning"), **own, "type": "thinking"} if is_bound else None
        elif kind in _ARGUMENT_KEYS and isinstance(message, AIMessage):
            yield own, None
        else:
            yield own, own | {"type": "file"} if kind in _MEDIA else own


def _view_calls(message: AIMessage) -> list[Block]:
    calls = (*message.tool_calls, *message.invalid_tool_calls)
    return [
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]} for call in calls
    ]


def _get_kind(block: Any) -> str:
    if not isinstance(block, dict):
        return "text"
    return (
        _get_kind(block.get("value")) if block.get("type") == "non_standard" else to_text(block.get("type"))
    )


def _edit(message: AnyMessage, edited: Message) -> AnyMessage:
    content = edited["content"][0]["content"] if isinstance(message, ToolMessage) else edited["content"]
    if isinstance(content, str):
        return message.model_copy(update={"content": content})
    viewed = list(_view_blocks(message))
    calls = _view_calls(message) if isinstance(message, AIMessage) else []
    edits = match_edits([block for _, block in viewed if block] + calls, content)
    pairs = [(own, block, next(edits) if block else None) for own, block in viewed]
    blocks: list[Any] = [own if new is block else new for own, block, new in pairs if new or not block]
    shortened = {
        new["id"]: new["input"] for old, new in zip(calls, edits, strict=True) if new and new is not old
    }
    update: dict[str, Any] = {"content": [_shorten_call(block, shortened) for block in blocks]}
    if isinstance(message.content, str):
        update["content"] = "".join(block if isinstance(block, str) else block["text"] for block in blocks)
    if isinstance(message, AIMessage):
        update["tool_calls"] = [
            call | {"args": shortened.get(call["id"], call["args"])} for call in message.tool_calls
        ]
    return message.model_copy(update=update)


def _shorten_call(block: Any, shortened: dict[str, Any]) -> Any:
    key = _ARGUMENT_KEYS.get(_get_kind(block))
    if not (key and (arguments := shortened.get(block.get("call_id") or block.get("id")))):
        return block
    return block | {key: to_text(arguments) if isinstance(block.get(key), str) else arguments}


_TRANSLATION = Translation[AnyMessage]("anthropic", _view, _edit, lambda new: HumanMessage(new["content"]))
