"""Train, convert and evaluate YOLOv1 detectors. Importing this package loads no framework."""
