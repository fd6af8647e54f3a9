"""Where an analysis runs: threads, processes and clusters, with progress and checkpoints."""
