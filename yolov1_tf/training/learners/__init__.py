"""The training step on each Keras backend, and the optimizers."""
