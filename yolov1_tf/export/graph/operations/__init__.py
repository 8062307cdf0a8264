"""Each file here holds one or more kinds of `Node`. docs/architecture.md shows how to add one."""
