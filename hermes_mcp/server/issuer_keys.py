"""The public keys of an OAuth issuer, kept up to date as it rotates them."""

import asyncio
import logging
import math
import time
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.auth.utils import (
    build_oauth_authorization_server_metadata_discovery_urls as list_metadata_urls,
)

from hermes_mcp.errors import HermesError
from hermes_mcp.settings import OAuthSettings, is_loopback, is_secure_url

_FRESH_SECONDS = 300
"""A key that the issuer has withdrawn is trusted for no longer, as long as the issuer answers."""
_STALE_SECONDS = 3_600
"""While it does not, the known keys serve until they are this old."""
_PAUSE_SECONDS = 1.0
"""The least time between two fetches, however many tokens name an unknown key."""
_RETRY_SECONDS = 30
_TIMEOUT_SECONDS = 5

_log = logging.getLogger("hermes_mcp")


class IssuerError(HermesError):
    """The issuer's keys cannot be fetched, so a token can be neither accepted nor refused."""


class IssuerKeys:
    def __init__(self, settings: OAuthSettings) -> None:
        self._issuer, self._jwks_url = settings.issuer, settings.jwks_url
        self._keys: list[dict[str, Any]] = []
        self._fetched_at = self._tried_at = -math.inf
        self._failure = ""
        """Why the last fetch failed, if it did."""
        self._fetching = asyncio.Lock()

    async def find(self, key_id: str | None, *, may_be_new: bool = False) -> list[dict[str, Any]]:
        """Find the key with an id, or all keys for a token that names none. Raises `IssuerError`."""
        age = time.monotonic() - self._fetched_at
        is_needed = may_be_new or age > _STALE_SECONDS or not self._select(key_id)
        if is_needed or (age > _FRESH_SECONDS and time.monotonic() - self._tried_at > _RETRY_SECONDS):
            await self._refresh()
        if is_needed and self._failure:
            raise IssuerError(self._failure)
        return self._select(key_id)

    def _select(self, key_id: str | None) -> list[dict[str, Any]]:
        return [key for key in self._keys if key_id in (None, key.get("kid"))]

    async def _refresh(self) -> None:
        """Wait for a fetch that began after this call. Those who wait together share it."""
        asked_at = time.monotonic()
        async with self._fetching:
            if self._tried_at > asked_at:
                return
            await asyncio.sleep(max(0, self._tried_at + _PAUSE_SECONDS - time.monotonic()))
            self._tried_at = time.monotonic()
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    self._keys = await self._fetch_keys()
                self._fetched_at, self._failure = self._tried_at, ""
            except (httpx2.HTTPError, ValueError, OSError) as error:
                cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
                self._failure = f"The keys of the issuer {self._issuer} cannot be fetched: {cause}."
                _log.error("%s", self._failure)

    async def _fetch_keys(self) -> list[dict[str, Any]]:
        url = self._jwks_url or await self._discover_keys()
        keys = (await _fetch_json(url)).get("keys")
        if not isinstance(keys, list):
            raise ValueError(f"{url} holds no set of keys")
        return [key for key in keys if isinstance(key, dict) and key.get("use", "sig") == "sig"]

    async def _discover_keys(self) -> str:
        for url in list_metadata_urls(self._issuer, self._issuer):
            try:
                metadata = await _fetch_json(url)
            except (httpx2.HTTPStatusError, ValueError) as error:
                if isinstance(error, httpx2.HTTPStatusError) and error.response.is_server_error:
                    raise
                continue
            if metadata.get("issuer") != self._issuer:
                raise ValueError(
                    f"it calls itself {metadata.get('issuer')!r:.200}. Give oauth.issuer exactly so"
                )
            if is_secure_url(found := str(metadata.get("jwks_uri"))):
                return found
        raise ValueError(
            "it publishes no metadata with an https jwks_uri. Check oauth.issuer, or set oauth.jwks_url"
        )


async def _fetch_json(url: str) -> dict[str, Any]:
    async with httpx2.AsyncClient(trust_env=not is_loopback(urlsplit(url).hostname or "")) as client:
        document = (await client.get(url)).raise_for_status().json()
    if not isinstance(document, dict):
        raise ValueError(f"{url} holds no JSON object")
    return document
