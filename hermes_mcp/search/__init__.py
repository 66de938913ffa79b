"""The two tools that read the store and answer with text for a model."""
