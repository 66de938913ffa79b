"""hermes-agent: a plugin that becomes its context engine."""
