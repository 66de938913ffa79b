"""Cursor: its entry for the server."""
