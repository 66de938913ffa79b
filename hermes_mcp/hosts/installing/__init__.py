"""Registering the server in any host: editing its config safely, and checking the result."""
