"""ShareGPT: the shape in which hermes-agent and many data sets save trajectories."""
