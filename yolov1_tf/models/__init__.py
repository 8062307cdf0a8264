"""Networks, their weights and their files."""

from yolov1_tf import framework

framework.start()
