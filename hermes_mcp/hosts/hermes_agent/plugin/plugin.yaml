name: hermes-mcp
description: A context engine that keeps pins, the user's words and every original.
