"""Cursor keeps its servers in one file, which may have comments."""

from pathlib import Path

from hermes_mcp.hosts.installing.client import Client, Shape

CLIENT = Client("Cursor", lambda: [Path.home() / ".cursor" / "mcp.json"], Shape(type="stdio"), "jsonc")
