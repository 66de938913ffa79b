"""Conversations on disk: hosts' logs and saved histories, and finding the log of the host that is calling."""

from hermes_mcp.transcripts.base import HostLog, Transcript
from hermes_mcp.transcripts.locate import find_calling_log, permitted_path
from hermes_mcp.transcripts.saved import SavedHistory, parse_saved, read_transcript

__all__ = [
    "HostLog",
    "SavedHistory",
    "Transcript",
    "find_calling_log",
    "parse_saved",
    "permitted_path",
    "read_transcript",
]
