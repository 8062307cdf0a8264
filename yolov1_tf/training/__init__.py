"""The input pipeline, losses, recipes and training loop."""

from yolov1_tf import framework

framework.keep_freed_memory()
framework.start()
