"""Compaction for the OpenAI Agents SDK: a runner that sets `call_model_input_filter` for each run."""

import copy
import inspect
import logging
import weakref
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, Unpack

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
from hermes_mcp.adapters.threads import name_run
from hermes_mcp.adapters.views import Translation
from hermes_mcp.sdk_objects import dump_object

try:
    from agents import (
        Agent,
        FunctionTool,
        Handoff,
        ItemHelpers,
        Model,
        ModelSettings,
        ModelTracing,
        RunConfig,
        RunContextWrapper,
        Runner,
        RunResult,
        RunResultStreaming,
        function_tool,
        handoff,
    )
    from agents.models import get_default_model_settings
    from agents.run import CallModelData, ModelInputData
    from agents.tool_context import ToolContext
except ImportError as error:
    error.add_note("Install hermes-mcp with its `openai-agents` extra.")
    raise

__all__ = ["HermesRunner", "with_hermes_tools"]

Context = TypeVar("Context")

_KEPT_BY_PROVIDER = ("previous_response_id", "auto_previous_response_id", "conversation_id")
_SETTINGS_OF_ANY_REQUEST = ("store", "extra_headers", "extra_query", "extra_body")
_TRANSLATION = Translation[Any](
    "responses",
    view=lambda item: item if isinstance(item, dict) else dump_object(item),
    edit=lambda _, edited: edited,
    write=lambda new: new,
)
_log = logging.getLogger("hermes_mcp")


class HermesRunner:
    """The SDK's `Runner`, with each request kept under `trigger_tokens`, and `recall` and `compress_context`.

    The session is that of `session=`, or else the `group_id`. `model` writes the narrative in place of the
    agent's own. One runner serves any number of agents and sessions at once.
    """

    def __init__(self, *, model: Model | str | None = None, **options: Unpack[Options]) -> None:
        self._core = Core(_TRANSLATION, has_model=model is not None, **options)
        self._model = model

    async def run(self, starting_agent: Agent[Any], input: Any, **arguments: Any) -> RunResult:
        """As `Runner.run`."""
        return await Runner.run(input=input, **self._prepare(starting_agent, arguments))

    def run_sync(self, starting_agent: Agent[Any], input: Any, **arguments: Any) -> RunResult:
        """As `Runner.run_sync`."""
        return Runner.run_sync(input=input, **self._prepare(starting_agent, arguments))

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **arguments: Any) -> RunResultStreaming:
        """As `Runner.run_streamed`."""
        return Runner.run_streamed(input=input, **self._prepare(starting_agent, arguments))

    def _prepare(self, agent: Agent[Any], arguments: dict[str, Any]) -> dict[str, Any]:
        if given := next(filter(arguments.get, _KEPT_BY_PROVIDER), None):
            _log.warning("hermes-mcp: With `%s` the provider holds the history. Nothing is compacted.", given)
            return arguments | {"starting_agent": agent}
        config = arguments.get("run_config") or RunConfig()
        config = RunConfig(**config) if isinstance(config, dict) else config
        thread = getattr(arguments.get("session"), "session_id", None) or config.group_id or name_run()
        shorten = _Filter(self._core, thread, config, self._model)
        config = replace(config, call_model_input_filter=shorten)
        return arguments | {"starting_agent": with_hermes_tools(agent), "run_config": config}


class _Filter:
    """The `call_model_input_filter` of one run. It goes last, after any that the run was given."""

    def __init__(self, core: Core[Any], thread: str, config: RunConfig, model: Model | str | None) -> None:
        self._core, self._thread, self._config, self._model = core, thread, config, model
        self._tools: dict[str, list[object]] = {}
        """By agent. To list them on every turn would ask each MCP server twice as often."""

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given = self._config.call_model_input_filter
        filtered = given(data) if given else data.model_data
        sent = await filtered if inspect.isawaitable(filtered) else filtered
        with surviving():
            if data.agent.name not in self._tools:
                self._tools[data.agent.name] = await _define_tools(data)
            call = ModelCall(
                thread=self._core.identify(self._thread, data.model_data.input),
                messages=sent.input,
                system=sent.instructions or "",
                tools=self._tools[data.agent.name],
                ask=partial(self._ask, data.agent),
            )
            return replace(sent, input=await self._core.compact(call))
        return sent

    async def recall(self, history: list[Any], /, **arguments: Any) -> str:
        return await self._core.recall(partial(self._core.identify, self._thread, history), **arguments)

    async def _ask(self, agent: Agent[Any], system: str, prompt: str, max_tokens: int) -> str:
        """Ask the model itself. A nested run cannot outlast `run_sync`, which a draft must."""
        given, own = self._config, agent.model_settings.resolve(self._config.model_settings)
        model, settings = self._model or given.model or agent.model, ModelSettings()
        if not isinstance(model, Model):
            settings = get_default_model_settings(model)
            model = given.model_provider.get_model(model)
        if not self._model:
            settings = settings.resolve(
                ModelSettings(**{name: getattr(own, name) for name in _SETTINGS_OF_ANY_REQUEST})
            )
        tracing = (
            ModelTracing.ENABLED if given.trace_include_sensitive_data else ModelTracing.ENABLED_WITHOUT_DATA
        )
        response = await model.get_response(
            system_instructions=system,
            input=prompt,
            model_settings=settings,
            tools=[],
            output_schema=None,
            handoffs=[],
            tracing=ModelTracing.DISABLED if given.tracing_disabled else tracing,
            previous_response_id=None,
            conversation_id=None,
            prompt=None,
        )
        return "".join(ItemHelpers.extract_last_text(item) or "" for item in response.output)


async def _define_tools(data: CallModelData[Any]) -> list[object]:
    tools = await data.agent.get_all_tools(RunContextWrapper(data.context))
    handoffs = (each if isinstance(each, Handoff) else handoff(each) for each in data.agent.handoffs)
    defined = [
        *(
            (tool.name, tool.description, tool.params_json_schema)
            for tool in tools
            if isinstance(tool, FunctionTool)
        ),
        *((each.tool_name, each.tool_description, each.input_json_schema) for each in handoffs),
    ]
    keys = ("name", "description", "parameters")
    return [{"type": "function", "strict": True, **dict(zip(keys, each, strict=True))} for each in defined]


@function_tool(name_override=RECALL, description_override=DESCRIPTIONS[RECALL])
async def _recall(
    context: ToolContext[Any], ref: str | None = None, query: str | None = None, offset: int | None = None
) -> str:
    run = context.run_config and context.run_config.call_model_input_filter
    if not isinstance(run, _Filter):
        return "Error: this run is not compacted, so nothing of it is archived."
    return await run.recall(context.turn_input, ref=ref, query=query, offset=offset)


@function_tool(name_override=COMPRESS, description_override=DESCRIPTIONS[COMPRESS])
async def _compress(context: ToolContext[Any], focus: str | None = None) -> str:
    run = context.run_config and context.run_config.call_model_input_filter
    return COMPRESS_REPLY if isinstance(run, _Filter) else "Error: this run is not compacted."


def with_hermes_tools(agent: Agent[Context]) -> Agent[Context]:
    """Return the agent if it has our tools, or else a copy that has them, as have those it hands off to.

    `HermesRunner` does this itself. It is for agents that the runner is not given: one that `as_tool` wraps,
    or that a `RunState` is loaded with.
    """
    return _equip(agent, {})


def _equip(agent: Agent[Context], copies: dict[int, tuple[Agent[Any], Agent[Any]]]) -> Agent[Context]:
    """`copies` has each agent with its copy, by identity, since handoffs may form a circle."""
    if any(tool is _recall for tool in agent.tools):
        return agent
    if id(agent) not in copies:
        equipped = agent.clone(tools=[*agent.tools, _recall, _compress])
        copies[id(agent)] = agent, equipped
        equipped.handoffs = [
            _equip_handoff(each, copies) if isinstance(each, Handoff) else _equip(each, copies)
            for each in agent.handoffs
        ]
    return copies[id(agent)][1]


def _equip_handoff(
    given: Handoff[Any, Any], copies: dict[int, tuple[Agent[Any], Agent[Any]]]
) -> Handoff[Any, Any]:
    async def hand_off(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
        return _equip(await given.on_invoke_handoff(context, arguments), copies)

    equipped = copy.copy(given)
    equipped.on_invoke_handoff = hand_off
    # A saved run finds its agent through this, and would otherwise go on with the one that lacks the tools.
    if (find_target := getattr(given, "_agent_ref", None)) and isinstance(target := find_target(), Agent):
        equipped._agent_ref = weakref.ref(_equip(target, copies))
    return equipped
