"""The hosts whose logs can be read."""

from hermes_mcp.transcripts import claude_code, codex, pi

HOSTS = (claude_code.HOST, codex.HOST, pi.HOST)
