"""OAuth, as a resource server: say who issues tokens, and check the JWTs that callers bring."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jwt
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes
from pydantic import AnyHttpUrl, ConfigDict, TypeAdapter
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp

from hermes_mcp.errors import InputError
from hermes_mcp.server.issuer_keys import IssuerKeys
from hermes_mcp.settings import OAuthSettings
from hermes_mcp.store.access import name_subject

_ALGORITHMS = (*(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA")
"""Only those with a public key. With a shared secret, whoever can check a token can make one."""
_SKEW_SECONDS = 60
"""How far the issuer's clock may be ahead of ours. Expiry has no such grace."""
_PATHS = ("/mcp", "/sse", "")
# Clients compare issuers as text, so a URL must not gain a slash.
_parse_url = TypeAdapter(AnyHttpUrl, config=ConfigDict(url_preserve_empty_path=True)).validate_python

_log = logging.getLogger("hermes_mcp")


class NotSignedInError(Exception):
    """A request has no token that lets it in. `challenge` answers it, and tells a client where to get one."""

    def __init__(self, challenge: ASGIApp) -> None:
        self.challenge = challenge


class SignIn:
    def __init__(self, settings: OAuthSettings) -> None:
        self._settings, self.keys = settings, IssuerKeys(settings)
        self.origin = settings.server_url.removesuffix("/mcp").rstrip("/")
        self._audience = settings.audience or [self.origin + path for path in (*_PATHS, "/")]

    def list_routes(self) -> list[Route]:
        """List the routes of the metadata. A client expects that of the very URL which it was given."""
        issuers, scopes = [_parse_url(self._settings.issuer)], list(self._settings.scopes) or None
        return [
            route
            for path in _PATHS
            for route in create_protected_resource_routes(
                _parse_url(self.origin + path), issuers, scopes, "hermes-mcp"
            )
        ]

    async def identify(self, request: Request) -> str:
        """Return the owner that a request's JWT stands for. Raises `NotSignedInError` or `IssuerError`."""
        if found := await BearerAuthBackend(self).authenticate(request):
            request.scope["auth"], request.scope["user"] = credentials, user = found
            if set(self._settings.scopes).issubset(credentials.scopes):
                return name_subject(self._settings.issuer, user.access_token.subject)
            _log.warning("refused a token: it lacks a scope of oauth.scopes")
        resource = self.origin + ("/mcp" if request.url.path == "/mcp" else "/sse")
        metadata_url = build_resource_metadata_url(_parse_url(resource))
        raise NotSignedInError(RequireAuthMiddleware(None, list(self._settings.scopes), metadata_url))

    async def verify_token(self, token: str) -> AccessToken | None:
        """Check a JWT, as the SDK's `TokenVerifier`. Only the log says why one is refused."""
        try:
            claims = await self._decode(token)
            name_subject(self._settings.issuer, claims["sub"])
        # Older releases of PyJWT let the last two through for a time that is no finite number.
        except (jwt.PyJWTError, InputError, TypeError, OverflowError) as error:
            _log.warning("refused a token: %s", _explain(error))
            return None
        scopes = claims.get("scope") or claims.get("scp") or []
        return AccessToken(
            token=token,
            client_id=str(claims.get("client_id") or claims.get("azp") or ""),
            scopes=list(map(str, scopes)) if isinstance(scopes, list) else str(scopes).split(),
            expires_at=int(claims["exp"]),
            subject=claims["sub"],
        )

    async def _decode(self, token: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        algorithm, key_id = header.get("alg"), header.get("kid")
        if algorithm not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError
        keys = await self.keys.find(key_id)
        if keys:
            with suppress(jwt.InvalidSignatureError):
                return self._decode_with(keys, token, algorithm)
            keys = await self.keys.find(key_id, may_be_new=True)  # an issuer may rotate a key and not its id
        return self._decode_with(keys, token, algorithm)

    def _decode_with(self, keys: list[dict[str, Any]], token: str, algorithm: str) -> dict[str, Any]:
        for key in _load_keys(keys, algorithm):
            with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError):
                claims: dict[str, Any] = jwt.decode(
                    token,
                    key,
                    [algorithm],
                    {"require": ["exp", "iss", "aud", "sub"]},
                    audience=self._audience,
                    issuer=[self._settings.issuer],
                    leeway=_SKEW_SECONDS,
                )
                if int(claims["exp"]) <= time.time():
                    raise jwt.ExpiredSignatureError
                return claims
        raise jwt.InvalidSignatureError


def _load_keys(keys: list[dict[str, Any]], algorithm: str) -> Iterator[Any]:
    """Load the keys that are sound and that suit an algorithm."""
    for key in keys:
        if key.get("alg", algorithm) == algorithm:
            with suppress(jwt.PyJWTError, ValueError, TypeError):
                yield jwt.PyJWK(key, algorithm).key


def _explain(error: Exception) -> str:
    """Say what is wrong with a token, in words of our own: the library's may quote it."""
    match error:
        case jwt.ExpiredSignatureError() | jwt.ImmatureSignatureError():
            return "it has expired, or is not valid yet"
        case jwt.InvalidAudienceError():
            return "its audience is neither oauth.server_url nor in oauth.audience"
        case jwt.InvalidIssuerError():
            return "its issuer is not oauth.issuer"
        case jwt.InvalidSignatureError() | jwt.InvalidAlgorithmError():
            return "no public key of the issuer has signed it"
        case jwt.MissingRequiredClaimError():
            return f"it lacks the claim {error.claim}"
        case InputError():
            return str(error)
    return "it is neither a live static token nor a well-formed JWT"
