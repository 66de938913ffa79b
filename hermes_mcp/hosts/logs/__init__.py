"""Conversations on disk, for every host: logs, exports and saved histories, and finding the caller's log."""
