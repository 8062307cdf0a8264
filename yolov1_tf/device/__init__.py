"""Measuring and diagnosing the machine that detects. Nothing here needs TensorFlow."""
