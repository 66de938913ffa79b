"""The only SQL. Every method that touches a conversation is bound to one owner."""

from hermes_mcp.store.store import LOCAL_OWNER, Store, VersionConflictError

__all__ = ["LOCAL_OWNER", "Store", "VersionConflictError"]
