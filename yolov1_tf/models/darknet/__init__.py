"""The paper's networks, and darknet's files."""
