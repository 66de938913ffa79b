"""Claude Desktop: its entry for the server."""
