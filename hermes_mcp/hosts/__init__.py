"""Registering the server in the programs that host it."""
