"""What a tool call did, classified once as a `ToolEvent`, for any agent's tools."""
