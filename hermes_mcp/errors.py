"""Errors whose message is meant for the caller: each names the cause and how to mend it."""


class HermesError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(HermesError):
    """An argument, a history or a file is not usable."""


class NotFoundError(HermesError):
    """The caller has no such session, version or ref."""


class SettingsError(HermesError):
    """A setting is unknown or has a bad value."""


class StoreError(HermesError):
    """The database cannot be read or written."""


class QuotaError(StoreError):
    """The owner's sessions fill `quotas.stored_mb`, so nothing more is stored."""


class SummarizerError(HermesError):
    """The model gave no usable narrative."""

    def __init__(self, message: str = "", *, for_log: str = "") -> None:
        super().__init__(message)
        self.for_log = for_log or message
        """The message without a server's own words, which may quote the conversation."""
