"""The parts of a summary that code keeps (the ledger), and the rendering of the whole."""
