"""Codex: its logs, its entry for the server, and hooks around its own compaction."""
