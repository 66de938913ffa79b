"""The MCP server, whatever transport carries it."""

import threading
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any, Literal

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.lowlevel import Server

from hermes_mcp.compactor import Compactor
from hermes_mcp.engine.request import Caller
from hermes_mcp.errors import HermesError
from hermes_mcp.hosts.logs.locate import find_calling_log
from hermes_mcp.hosts.logs.reader import get_id
from hermes_mcp.server import prompts, resources, tools
from hermes_mcp.server.tracing import trace_request
from hermes_mcp.store.protocol import LOCAL_OWNER
from hermes_mcp.text.tokens import get_encoding

Request = ServerRequestContext[Any]

_SESSION_KEY = "hermes-mcp/sessionId"
"""Where a plugin names its conversation, in a request's `_meta`."""


def create_server(compactor: Compactor, owner_of: Callable[[Request], str] | None = None) -> Server[Any]:
    """Create the MCP server.

    With `owner_of`, callers are remote: each sees only that owner's rows, and no file.

    This is the SDK's low-level server, since the high-level one ignores a misspelt argument.
    """
    folders = compactor.settings.transcripts.folders
    # The logs on this machine are the local user's. A named owner gets only that of the calling conversation.
    may_read: Literal["host_logs", "nothing"] = (
        "host_logs" if compactor.store.owner == LOCAL_OWNER else "nothing"
    )

    def bind(request: Request) -> Compactor:
        progress = request.session.report_progress
        if owner_of:
            return compactor.bind(Caller(owner=owner_of(request), may_read="nothing", progress=progress))
        find_log = cache(partial(find_calling_log, request.meta or {}, folders))
        named = get_id(request.meta or {}, _SESSION_KEY) or None
        caller = Caller(may_read=may_read, find_log=find_log, session_id=named, progress=progress)
        return compactor.bind(caller)

    async def list_tools(request: Request, params: object) -> types.ListToolsResult:
        _load_vocabulary_soon()
        return types.ListToolsResult(tools=list(tools.define_tools().values()))

    async def call_tool(request: Request, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await tools.call(bind(request), params.name, params.arguments or {})

    async def list_prompts(request: Request, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=prompts.DEFINITIONS)

    async def list_templates(request: Request, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.TEMPLATE])

    def make_handler(answer: Callable[[Compactor, Any], Any]) -> Callable[[Request, Any], Any]:
        async def handle(request: Request, params: object) -> Any:
            try:
                return await answer(bind(request), params)
            except HermesError as error:
                raise MCPError(types.INVALID_PARAMS, str(error)) from None

        return handle

    server: Server[Any] = Server(
        "hermes-mcp",
        version=version("hermes-context-mcp"),
        instructions=prompts.read_text("instructions"),
        get_tool_input_schema=lambda _: None,  # no argument travels in a header
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=make_handler(prompts.get_prompt),
        on_list_resources=make_handler(resources.list_resources),
        on_list_resource_templates=list_templates,
        on_read_resource=make_handler(resources.read_resource),
    )
    server.middleware[:] = [trace_request]
    return server


@cache
def _load_vocabulary_soon() -> None:
    """Load the vocabulary once the client has its answers, since that holds the GIL for most of a second."""
    timer = threading.Timer(0.5, get_encoding)
    timer.daemon = True
    timer.start()
