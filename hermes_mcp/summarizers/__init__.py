"""Who writes the narrative: the caller's notes, extraction, or a model."""
