"""Claude Desktop: its entry for the server, and Claude's data export."""
