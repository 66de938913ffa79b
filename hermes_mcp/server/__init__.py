"""`Compactor` over MCP: tools, prompts and resources, and the transports that carry them."""
