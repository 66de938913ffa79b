"""What a tool call did, read from any agent's tools rather than one host's names."""
