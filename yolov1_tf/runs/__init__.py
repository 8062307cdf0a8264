"""The run folder: its settings, checkpoints, history and images."""
