"""Where requests go, and with which key. Only the settings decide, never an SDK's own variables."""

import os
import re
import ssl
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import quote, unquote, unquote_plus

from hermes_mcp.errors import SummarizerError
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.text.redaction import REDACTED, redact

_PROVIDERS = {
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
}
"""The usual address and key variable of each. This package has a module of the same name."""
_LOOPBACK = re.compile(r"https?://(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?(?:/|$)")
_SENT_HEADERS = frozenset(
    {"host", "accept", "accept-encoding", "content-length", "content-type", "user-agent", "anthropic-version"}
    | {"x-stainless-raw-response"}  # the SDKs read it back, to leave the body to us
)
_SHORTEST_KEY = 8  # local servers take stand-ins such as "none", which are words and no secret
_SECRET_PARAMETER = re.compile(r"key|token|secret|sig|code|auth|pass|pwd|credential", re.IGNORECASE)


@dataclass(frozen=True)
class Endpoint:
    """A model, its address and its key."""

    provider: str
    model: str
    url: str
    """Without its query."""
    query: str = field(repr=False)
    key_variable: str
    key: str = field(repr=False)
    needs_key: bool

    def __str__(self) -> str:
        return f"{self.model} at {redact(self.url)}"

    @property
    def is_providers_own(self) -> bool:
        return self.url == _PROVIDERS[self.provider][0]

    def check_key(self) -> None:
        if self.needs_key and not self.key:
            raise SummarizerError(
                f"The {self.provider} summarizer has no key: set {redact(self.key_variable)} in the server's "
                "environment, or name another variable in summarizer.api_key_env."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise SummarizerError(
                f"{self.key_variable} holds a character that no key has. Copy the key again."
            )

    def redact_key(self, text: str) -> str:
        """Redact the secrets that are known for certain, whatever their shape."""
        in_query = [value for name, value in self._list_parameters() if _SECRET_PARAMETER.search(name)]
        return _redact_values(text, [self.key, *in_query])

    def redact_error(self, text: str) -> str:
        """Redact a server's words. They may repeat the address, where any parameter may be a key."""
        if self.query:
            text = text.replace(f"?{self.query}", "")
        values = [value for name, value in self._list_parameters() if "version" not in name]
        return redact(_redact_values(text, [self.key, *values]))

    def _list_parameters(self) -> list[tuple[str, str]]:
        pairs = (parameter.partition("=") for parameter in self.query.split("&"))
        return [(name, value) if sign else ("", name) for name, sign, value in pairs]

    def build_http_options(self) -> dict[str, Any]:
        """Build the options that keep requests to this endpoint alone.

        A redirect, or a proxy in front of a local server, would take the conversation elsewhere.
        """
        is_local = bool(_LOOPBACK.match(self.url))
        is_plain = is_local and self.url.startswith("http:")
        return {
            "follow_redirects": False,
            "trust_env": not is_local,
            # Older releases of Anthropic's SDK mount the environment's proxies whatever `trust_env` says.
            "mounts": dict.fromkeys(("http://", "https://", "all://") if is_local else ()),
            # Loading the certificates takes longer than all the rest of a small call.
            "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True,
            "event_hooks": {"request": [self._set_headers, self._add_query]},
        }

    async def _set_headers(self, request: Any) -> None:
        """Send only our own headers. The SDKs add some from the environment, which may be credentials."""
        for name in set(request.headers) - _SENT_HEADERS:
            del request.headers[name]
        if self.key:
            request.headers["authorization"] = f"Bearer {self.key}"

    async def _add_query(self, request: Any) -> None:
        """Add the query last. An SDK would join the path onto it, or log it."""
        if self.query:
            query = quote(self.query, safe="%&=+/:,;@!$'()*?").encode()
            url_class: type = type(request.url)
            request.url = _derive_discreet_url(url_class)(request.url.copy_with(query=query))


@cache
def _derive_discreet_url(url_class: type) -> type:
    """Derive a class of URLs that print without their query, since the HTTP client logs each URL."""
    return type("DiscreetURL", (url_class,), {"__str__": lambda url: str(url.copy_with(query=None))})


def _redact_values(text: str, values: list[str]) -> str:
    spellings = {
        spelling
        for value in values
        for spelling in (value, unquote(value), unquote_plus(value), quote(unquote(value), safe=""))
        if len(value) >= _SHORTEST_KEY and spelling.strip()
    }
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, REDACTED)
    return text


def choose_endpoint(settings: SummarizerSettings) -> Endpoint | None:
    provider: str = settings.provider
    if provider == "auto":
        provider = "anthropic" if _read_key("ANTHROPIC_API_KEY") else "extractive"
    if provider == "extractive":
        return None
    usual_url, usual_variable = _PROVIDERS[provider]
    address, _, query = settings.base_url.partition("#")[0].partition("?")
    url, variable = address.rstrip("/") or usual_url, settings.api_key_env or usual_variable
    needs_key = url == usual_url or bool(settings.api_key_env)
    return Endpoint(provider, settings.model, url, query, variable, _read_key(variable), needs_key)


def _read_key(variable: str) -> str:
    return os.environ.get(variable, "").strip()
