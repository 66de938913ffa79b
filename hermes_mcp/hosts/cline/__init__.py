"""Cline: its entry for the server, its plugin and its histories."""
