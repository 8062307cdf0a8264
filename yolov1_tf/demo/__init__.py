"""The whole job in miniature, with nothing to download."""
