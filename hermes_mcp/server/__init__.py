"""The MCP door onto `Compactor`: tools, prompts and resources, and the transports that carry them."""
