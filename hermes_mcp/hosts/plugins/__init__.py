"""What the plugins share: the files in `shared/`, and how a host's context reaches the engine."""
