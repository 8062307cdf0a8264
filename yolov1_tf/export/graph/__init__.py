"""A trained network as a plain list of operations, from which every kind of file is written."""
