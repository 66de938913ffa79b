"""Settings: an argument, then `HERMES_MCP_<SECTION>__<KEY>`, then `config.toml`, then the default."""

import ipaddress
import json
import math
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from hermes_mcp.errors import SettingsError

_PREFIX = "HERMES_MCP_"
_APP = "hermes-mcp"
_USUAL_PREPARE_AT = 0.8


def _parse_list(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else [part for part in value.split(",") if part]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_secure_url(url: str) -> bool:
    """Tell whether a URL has TLS, or stays on this machine."""
    if not (re.fullmatch(r"https?://[^\s\"#@]+", url) and url.isprintable()):
        return False
    try:
        host = AnyHttpUrl(url).host or ""
    except ValidationError:
        return False
    return url.startswith("https") or is_loopback(host.strip("[]"))


def _require_secure_url(url: str) -> str:
    if url and not is_secure_url(url):
        raise ValueError("give a URL that starts with https://, or with http:// on loopback")
    return url


Texts = Annotated[tuple[str, ...], BeforeValidator(_parse_list)]
SecureUrl = Annotated[str, AfterValidator(_require_secure_url)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class CompactionSettings(_Section):
    tail_tokens: int = Field(default=20_000, ge=0)
    protect_last_n: int = Field(default=4, ge=1)
    summary_ratio: float = Field(default=0.2, gt=0, le=1)
    min_summary_tokens: int = Field(default=2_000, ge=300)
    max_summary_tokens: int = Field(default=8_000, ge=300)
    keep_tools: Texts = ("skill", "skill_view", "load_skill", "use_skill")
    keep_thinking: bool = False
    token_scale: float = Field(default=1.0, ge=0.25, le=4)
    instant: bool = False

    @model_validator(mode="after")
    def _bounds_are_ordered(self) -> Self:
        if self.min_summary_tokens > self.max_summary_tokens:
            raise ValueError("min_summary_tokens is above max_summary_tokens")
        return self


class SummarizerSettings(_Section):
    provider: Literal["auto", "extractive", "anthropic", "openai"] = "auto"
    model: str = Field(default="claude-haiku-5-5", min_length=1)
    base_url: str = Field(default="", pattern=r"^(https?://.+)?$", repr=False)  # it may hold a key
    api_key_env: str = ""
    effort: Literal["auto", "omit", "none", "minimal", "low", "medium", "high", "xhigh", "max"] = "auto"
    context_tokens: int = Field(default=100_000, ge=1_000)
    deadline_seconds: float = Field(default=50, gt=0)
    argument_chars: int = Field(default=500, ge=20)
    result_chars: int = Field(default=3_000, ge=20)
    max_concurrent_requests: int = Field(default=16, ge=1)
    on_failure: Literal["fallback", "error"] = "fallback"
    prepare_at: float = Field(default=0, ge=0, lt=1)

    @property
    def prepare_at_in_hosts(self) -> float:
        """What `prepare_at` is for adapters and plugins, which have it on unless it was set."""
        return self.prepare_at if "prepare_at" in self.model_fields_set else _USUAL_PREPARE_AT

    @property
    def caps_arguments(self) -> bool:
        """Whether `argument_chars` was set, which makes it a cap. The default is only the least."""
        return "argument_chars" in self.model_fields_set

    @property
    def caps_results(self) -> bool:
        """Whether `result_chars` was set, which makes it a cap. The default is only the least."""
        return "result_chars" in self.model_fields_set


class TranscriptSettings(_Section):
    folders: Texts = ()


class StoreSettings(_Section):
    url: str = Field(default="", repr=False)  # it may hold a password
    pool_size: int = Field(default=10, ge=1, le=1_000)
    retention_days: int = Field(default=0, ge=0)
    archive: Literal["everything", "what_leaves"] = "everything"

    @field_validator("url")
    @classmethod
    def _is_unambiguous(cls, url: str) -> str:
        """Refuse a URL whose password libpq would take for a host or a name, and so quote in an error."""
        if url and not url.startswith(("postgresql://", "postgres://")):
            raise ValueError("give a URL like postgresql://USER:PASSWORD@HOST/DATABASE, or none for SQLite")
        if re.search("[@/?].*@", url.partition("://")[2], re.DOTALL):
            raise ValueError("in a user or a password, write @ as %40, / as %2F, ? as %3F and % as %25")
        return url


class SearchSettings(_Section):
    by_meaning: bool = True
    model: str = Field(default="ibm-granite/granite-embedding-97m-multilingual-r2", min_length=1)
    wait_seconds: float = Field(default=3, ge=0, le=3_600)


class ServerSettings(_Section):
    allowed_hosts: Texts = ()
    allowed_origins: Texts = ()


class OAuthSettings(_Section):
    issuer: SecureUrl = ""
    server_url: SecureUrl = ""
    audience: Texts = ()
    jwks_url: SecureUrl = ""
    scopes: Texts = ()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.issuer and self.server_url) and any(vars(self).values()):
            raise ValueError("sign-in needs both issuer and server_url")
        if "?" in self.issuer + self.server_url or urlsplit(self.server_url).path not in ("", "/", "/mcp"):
            raise ValueError("neither URL takes a query, and server_url takes no path but /mcp")
        if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in self.scopes):
            raise ValueError("a scope is one word of ASCII, without quotes")
        return self


class QuotaSettings(_Section):
    stored_mb: float = Field(default=0, ge=0, le=2**40)
    summarizer_tokens_per_day: int = Field(default=0, ge=0)

    @property
    def stored_bytes(self) -> int:
        return math.ceil(self.stored_mb * 2**20)


class LimitSettings(_Section):
    max_request_mb: int = Field(default=128, ge=1)
    max_messages: int = Field(default=200_000, ge=1)
    max_depth: int = Field(default=100, ge=8, le=150)
    cache_mb: int = Field(default=64, ge=0)

    @property
    def max_request_bytes(self) -> int:
        return self.max_request_mb * 2**20


class Settings(_Section):
    compaction: CompactionSettings = Field(default_factory=CompactionSettings)
    summarizer: SummarizerSettings = Field(default_factory=SummarizerSettings)
    transcripts: TranscriptSettings = Field(default_factory=TranscriptSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    oauth: OAuthSettings = Field(default_factory=OAuthSettings)
    quotas: QuotaSettings = Field(default_factory=QuotaSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)


def find_config_path(home: Path | None = None) -> Path:
    return (home or _read_home_variable() or platformdirs.user_config_path(_APP, False)) / "config.toml"


def find_database_path(home: Path | None = None) -> Path:
    return (home or _read_home_variable() or platformdirs.user_data_path(_APP, False)) / "hermes.db"


def load_settings(
    home: Path | None = None, overrides: Mapping[str, Mapping[str, Any]] | None = None, *, only: str = ""
) -> Settings:
    """Read and check the settings. With `only`, every other section keeps its defaults and cannot fail."""
    path = find_config_path(home)
    values = _read_file(path)
    sources: dict[tuple[Any, ...], str] = {}

    def put(section: str, key: str, value: Any, source: str) -> None:
        if section not in values:
            sources[section,] = source
        if isinstance(values.setdefault(section, {}), dict):
            values[section][key] = value
            sources[section, key] = source

    for name, text in os.environ.items():
        section, separator, key = name.removeprefix(_PREFIX).lower().partition("__")
        if name.startswith(_PREFIX) and separator:
            put(section, key, text, name)
    for section, entries in (overrides or {}).items():
        for key, value in entries.items():
            put(section, key, value, "the settings argument")
    try:
        return Settings.model_validate({only: values.get(only, {})} if only else values)
    except ValidationError as error:
        problem = error.errors()[0]
        where = problem["loc"][:2]
        cause = _explain_unknown(where) if problem["type"] == "extra_forbidden" else problem["msg"]
        cause = cause.removeprefix("Value error, ")
        raise SettingsError(f"{'.'.join(map(str, where))} in {sources.get(where, path)}: {cause}") from None


def find_misspelt_variables() -> dict[str, str]:
    """Find the variables that would be settings with one more underscore, and give each its right name."""
    known = (
        f"{_PREFIX}{section}__{key}".upper()
        for section, keys in Settings().model_dump().items()
        for key in keys
    )
    return {wrong: name for name in known if (wrong := name.replace("__", "_")) in os.environ}


def _read_home_variable() -> Path | None:
    home = os.environ.get(f"{_PREFIX}HOME")
    return Path(home).expanduser() if home else None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {path} as UTF-8 TOML: {error}") from None


def _explain_unknown(where: tuple[int | str, ...]) -> str:
    known = Settings().model_dump()
    if len(where) == 1:
        return f"no such section. The sections are {', '.join(known)}."
    return f"no such key. The keys are {', '.join(known[str(where[0])])}."
