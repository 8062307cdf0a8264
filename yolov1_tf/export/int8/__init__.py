"""Choosing how each tensor is rounded to 8 bits."""
