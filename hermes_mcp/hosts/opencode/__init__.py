"""OpenCode: its entry for the server."""
