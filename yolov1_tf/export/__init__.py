"""Turning a trained model into a file for a device."""
