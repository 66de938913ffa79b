"""Conversations on disk, for every host: logs and saved histories, and finding the caller's log."""
