"""Tokens: who may call over HTTP, and whose rows they see. Only a hash of each is stored."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass

from hermes_mcp.errors import InputError, NotFoundError
from hermes_mcp.store.database import Database

_OWNER_PREFIX = "token:"
_NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,63}")


@dataclass(frozen=True)
class TokenListing:
    name: str
    created_at: float
    revoked: bool


def owner_named(name: str) -> str:
    """The prefix keeps every name, "local" too, apart from the local owner."""
    return _OWNER_PREFIX + name


def name_of(owner: str) -> str | None:
    return owner.removeprefix(_OWNER_PREFIX) if owner.startswith(_OWNER_PREFIX) else None


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str) -> str:
        """A revoked name gets a new token, which opens the same sessions."""
        if not _NAME.fullmatch(name):
            raise InputError(
                "A name is up to 64 lowercase letters, digits and . _ @ -, a letter or digit first."
            )
        token = f"hmcp_{secrets.token_hex(32)}"
        with self._database.writing() as connection:
            added = connection.execute(
                """INSERT INTO tokens VALUES (:name, :hash, :now)
                ON CONFLICT (name) DO UPDATE SET hash = :hash, created_at = :now WHERE hash IS NULL""",
                {"name": name, "hash": _hash(token), "now": time.time()},
            ).rowcount
        if not added:
            raise InputError(f"{name} has a token. To replace it, first run: hermes-mcp token revoke {name}")
        return token

    def revoke(self, name: str) -> None:
        self.require(name)
        with self._database.writing() as connection:
            connection.execute("UPDATE tokens SET hash = NULL WHERE name = ?", [name])

    def require(self, name: str) -> None:
        if name not in (token.name for token in self.listing()):
            raise NotFoundError(f"No token is named {name!r}. `hermes-mcp token list` shows the names.")

    def listing(self) -> list[TokenListing]:
        with self._database.reading() as connection:
            rows = connection.execute("SELECT name, created_at, hash FROM tokens ORDER BY name")
            return [TokenListing(name, created_at, digest is None) for name, created_at, digest in rows]

    def owner_of(self, token: str) -> str | None:
        with self._database.reading() as connection:
            row = connection.execute("SELECT name FROM tokens WHERE hash = ?", [_hash(token)]).fetchone()
        return owner_named(row[0]) if row else None


def _hash(token: str) -> str:
    """A token has 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()
