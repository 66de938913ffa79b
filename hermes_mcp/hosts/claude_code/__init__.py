"""Claude Code: its logs, its entry for the server, and a plugin that replaces its compactor."""
