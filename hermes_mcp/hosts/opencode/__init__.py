"""OpenCode: its entry for the server, its plugin and its exports."""
