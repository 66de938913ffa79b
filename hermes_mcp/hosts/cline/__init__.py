"""Cline: its entry for the server."""
