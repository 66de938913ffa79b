"""Tokens: who may call over HTTP, and whose sessions they see. Only a hash of each is stored."""

import hashlib
import re
import secrets

from hermes_mcp.errors import InputError, NotFoundError
from hermes_mcp.store.protocol import Database

_OWNER_PREFIX = "token:"
"""It keeps every name, "local" too, apart from the local owner."""
_NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,63}")


def issue_token(database: Database, name: str) -> str:
    """Make a token for a name. A revoked name gets a new one, which opens the same sessions."""
    if not _NAME.fullmatch(name):
        raise InputError("A name is up to 64 lowercase letters, digits and . _ @ -, a letter or digit first.")
    token = f"hmcp_{secrets.token_hex(32)}"
    if not database.add_token(name, _hash(token)):
        raise InputError(f"{name} has a token. To replace it, first run: hermes-mcp token revoke {name}")
    return token


def revoke_token(database: Database, name: str) -> None:
    require_owner(database, name)
    database.revoke_token(name)


def authenticate(database: Database, token: str) -> str | None:
    """Return the owner that a live token stands for."""
    name = database.find_token(_hash(token))
    return _OWNER_PREFIX + name if name else None


def require_owner(database: Database, name: str) -> str:
    """Return the owner that a token's name stands for, revoked or not."""
    if name not in (token.name for token in database.list_tokens()):
        raise NotFoundError(f"No token is named {name!r}. `hermes-mcp token list` shows the names.")
    return _OWNER_PREFIX + name


def get_token_name(owner: str) -> str | None:
    return owner.removeprefix(_OWNER_PREFIX) if owner.startswith(_OWNER_PREFIX) else None


def _hash(token: str) -> str:
    # A token has 256 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
