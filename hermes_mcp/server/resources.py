"""Each session's newest summary as a resource, for clients that let a person attach one."""

from urllib.parse import quote, unquote

from mcp import types

from hermes_mcp.compactor import Compactor
from hermes_mcp.errors import InputError, NotFoundError

_PREFIX = "hermes://summary/"
_MARKDOWN = "text/markdown"
_PAGE = 100

TEMPLATE = types.ResourceTemplate(
    name="summary",
    uri_template=_PREFIX + "{session_id}",
    description="The newest summary of a session.",
    mime_type=_MARKDOWN,
)


async def list_resources(
    compactor: Compactor, params: types.PaginatedRequestParams | None
) -> types.ListResourcesResult:
    cursor = (params and params.cursor) or "0"
    if not (cursor.isdecimal() and len(cursor) < 10):
        raise InputError("That cursor did not come from this server.")
    start, end = int(cursor), int(cursor) + _PAGE
    sessions = await compactor.list_summaries(end + 1)
    return types.ListResourcesResult(
        resources=[
            types.Resource(
                name=session.session_id,
                uri=_PREFIX + quote(session.session_id, safe=""),
                description=session.goal or None,
                mime_type=_MARKDOWN,
            )
            for session in sessions[start:end]
        ],
        next_cursor=str(end) if len(sessions) > end else None,
    )


async def read_resource(
    compactor: Compactor, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    if not params.uri.startswith(_PREFIX):
        raise NotFoundError(f"There is no such resource. A summary is at {TEMPLATE.uri_template}.")
    summary = await compactor.get_summary(session_id=unquote(params.uri.removeprefix(_PREFIX)))
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=params.uri, mime_type=_MARKDOWN, text=summary)]
    )
