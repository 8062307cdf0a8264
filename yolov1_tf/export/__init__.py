"""Turning a trained model into a file for a device."""

from yolov1_tf import framework

framework.start()
