"""Labelled images in any supported format, as one record type. Nothing here needs TensorFlow."""
