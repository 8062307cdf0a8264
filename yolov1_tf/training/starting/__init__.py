"""The network that a run begins with."""
