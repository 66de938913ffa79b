"""Owners, and the tokens by which they call over HTTP. Only a hash of a token is stored."""

import hashlib
import re
import secrets

from hermes_mcp.errors import InputError, NotFoundError
from hermes_mcp.store.protocol import LOCAL_OWNER, Database

_OWNER_PREFIX = "token:"
"""It keeps every name, "local" too, apart from the local owner."""
_SUBJECT_PREFIX = "oauth:"
_OWNER_CHARS, _SUBJECT_CHARS = 200, 255
TOKEN_PREFIX = "hmcp_"
_NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,63}")


def issue_token(database: Database, name: str) -> str:
    """Make a token for a name. A revoked name gets a new one, which opens the same sessions."""
    if not _NAME.fullmatch(name):
        raise InputError("A name is up to 64 lowercase letters, digits and . _ @ -, a letter or digit first.")
    token = f"{TOKEN_PREFIX}{secrets.token_hex(32)}"
    if not database.add_token(name, _hash(token)):
        raise InputError(f"{name} has a token. To replace it, first run: hermes-mcp token revoke {name}")
    return token


def revoke_token(database: Database, name: str) -> None:
    if not _has_token(database, name):
        raise NotFoundError(f"No token is named {name!r}. `hermes-mcp token list` shows the names.")
    database.revoke_token(name)


def authenticate(database: Database, token: str) -> str | None:
    """Return the owner that a live token stands for."""
    name = database.find_token(_hash(token))
    return _OWNER_PREFIX + name if name else None


def name_owner(name: str | None) -> str:
    """Return the owner that a name stands for, with or without a token. None is the local user."""
    if name is None:
        return LOCAL_OWNER
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= _OWNER_CHARS):
        raise InputError(
            f"`owner` must be a name of 1 to {_OWNER_CHARS} printable characters, not {name!r:.80}."
        )
    return _OWNER_PREFIX + name


def name_subject(issuer: str, subject: object) -> str:
    """Return the owner that a user of an OAuth issuer stands for. Another issuer may use the same subject."""
    if not (isinstance(subject, str) and subject.isprintable() and 0 < len(subject) <= _SUBJECT_CHARS):
        raise InputError(f"A subject must be 1 to {_SUBJECT_CHARS} printable characters.")
    return f"{_SUBJECT_PREFIX}{issuer} {subject}"  # an issuer has no space


def require_owner(database: Database, name: str) -> str:
    """Return the owner of a name that has a session, figures or a token, revoked or not."""
    owner = name_owner(name)
    if not (_has_token(database, name) or database.list_sessions(owner) or database.list_figures(owner)):
        raise NotFoundError(
            f"No token is named {name!r}, and no session has that owner. "
            "`hermes-mcp token list` and `hermes-mcp sessions list` show the names."
        )
    return owner


def get_owner_name(owner: str) -> str | None:
    return owner.removeprefix(_OWNER_PREFIX) if owner.startswith(_OWNER_PREFIX) else None


def get_subject(owner: str) -> tuple[str, str] | None:
    """Return the issuer and the subject of an owner who signed in."""
    issuer, _, subject = owner.removeprefix(_SUBJECT_PREFIX).partition(" ")
    return (issuer, subject) if owner.startswith(_SUBJECT_PREFIX) else None


def describe_session(owner: str, session_id: str) -> str:
    """Name a session, with the flag by which a command reaches it."""
    name, subject = get_owner_name(owner), get_subject(owner)
    flag = f" (--owner {name})" if name else f" (--subject {subject[1]})" if subject else ""
    return f"session {session_id!r}{flag}"


def _has_token(database: Database, name: str) -> bool:
    return any(token.name == name for token in database.list_tokens())


def _hash(token: str) -> str:
    # A token has 256 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
