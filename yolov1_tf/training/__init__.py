"""The input pipeline, losses, recipes and training loop."""
