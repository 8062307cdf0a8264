"""Scoring and comparing detectors. Nothing here needs TensorFlow."""
