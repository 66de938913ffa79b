"""Where requests go, and with which key. Only the settings decide, never an SDK's own variables."""

import os
import re
import ssl
from dataclasses import dataclass, field
from typing import Any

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
)
_SHORTEST_KEY = 8  # local servers take stand-ins such as "none", which are words and no secret


@dataclass(frozen=True)
class Endpoint:
    """A model, its address and its key."""

    provider: str
    model: str
    url: str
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
        """Redact the one secret that is known for certain, whatever its shape."""
        return text.replace(self.key, REDACTED) if len(self.key) >= _SHORTEST_KEY else text

    def build_http_options(self) -> dict[str, Any]:
        """Build the options that keep requests to this endpoint alone.

        A redirect, or a proxy in front of a local server, would take the conversation elsewhere.
        """
        is_local = bool(_LOOPBACK.match(self.url))
        is_plain = is_local and self.url.startswith("http:")
        return {
            "follow_redirects": False,
            "trust_env": not is_local,
            # Loading the certificates takes longer than all the rest of a small call.
            "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True,
            "event_hooks": {"request": [self._set_headers]},
        }

    async def _set_headers(self, request: Any) -> None:
        """Send only our own headers. The SDKs add some from the environment, which may be credentials."""
        for name in set(request.headers) - _SENT_HEADERS:
            del request.headers[name]
        if self.key:
            request.headers["authorization"] = f"Bearer {self.key}"


def choose_endpoint(settings: SummarizerSettings) -> Endpoint | None:
    provider: str = settings.provider
    if provider == "auto":
        provider = "anthropic" if _read_key("ANTHROPIC_API_KEY") else "extractive"
    if provider == "extractive":
        return None
    usual_url, usual_variable = _PROVIDERS[provider]
    url, variable = settings.base_url.rstrip("/") or usual_url, settings.api_key_env or usual_variable
    needs_key = url == usual_url or bool(settings.api_key_env)
    return Endpoint(provider, settings.model, url, variable, _read_key(variable), needs_key)


def _read_key(variable: str) -> str:
    return os.environ.get(variable, "").strip()
