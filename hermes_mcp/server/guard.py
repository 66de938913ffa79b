"""Who may reach the HTTP server: by which name, from which page, and with which token."""

import asyncio
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from hermes_mcp.errors import SettingsError
from hermes_mcp.server.sign_in import SignIn
from hermes_mcp.settings import ServerSettings, is_loopback
from hermes_mcp.store.access import TOKEN_PREFIX, authenticate
from hermes_mcp.store.protocol import LOCAL_OWNER, Database


class Guard:
    def __init__(
        self, database: Database, settings: ServerSettings, host: str, sign_in: SignIn | None = None
    ) -> None:
        self._database, self._sign_in = database, sign_in
        names = (host, *settings.allowed_hosts, sign_in.origin if sign_in else "")
        self._hosts = {_parse_host_name(name) for name in names} - {""}
        self._origins = {origin.lower().rstrip("/") for origin in settings.allowed_origins}
        self._closed = bool(database.list_tokens() or sign_in)
        if not self._closed and (settings.allowed_hosts or not is_loopback(host)):
            cause = (
                "server.allowed_hosts is set" if is_loopback(host) else f"{host!r} is not a loopback address"
            )
            raise SettingsError(
                f"Other machines could read every session: {cause}, and there is no token. "
                "First run `hermes-mcp token add NAME`, or set up [oauth]."
            )

    def check_address(self, request: Request) -> None:
        """Refuse a Host or an Origin that is not allowed.

        A web page can make a browser call this server, under the page's own name or from its origin.
        """
        host, origin = _parse_host_name(request.headers.get("host", "")), request.headers.get("origin")
        reached_at, _ = request.scope["server"]
        if not (is_loopback(host) or host == reached_at or host in self._hosts):
            raise HTTPException(421, "This server does not go by that Host. Add it to server.allowed_hosts.")
        if origin and not (is_loopback(_parse_host_name(origin)) or origin.lower() in self._origins):
            raise HTTPException(403, "That Origin is not allowed. Add it to server.allowed_origins.")

    async def identify(self, request: Request) -> str:
        """Return the caller's owner. The store is asked each time, so a new token needs no restart."""
        if not self._closed:
            names = await asyncio.to_thread(self._database.list_tokens)
            if not names:
                return LOCAL_OWNER
            self._closed = True  # for good, even if the store is moved away
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_static = scheme.lower() == "bearer" and token.strip().startswith(TOKEN_PREFIX)
        if is_static and (owner := await asyncio.to_thread(authenticate, self._database, token.strip())):
            return owner
        if self._sign_in:
            return await self._sign_in.identify(request)
        raise HTTPException(
            401,
            "The token is missing, unknown or revoked. Send the header `Authorization: Bearer TOKEN`.",
            {"WWW-Authenticate": 'Bearer realm="hermes-mcp"'},
        )


def _parse_host_name(address: str) -> str:
    """Return the host of a URL or of a name with a port. It is empty for anything else."""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""
