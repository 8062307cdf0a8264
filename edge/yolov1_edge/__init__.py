"""The device side of yolov1-tf: from an image to boxes with numpy, Pillow and a small runtime."""

from yolov1_edge.detections import Detections
from yolov1_edge.detector import Detector
from yolov1_edge.errors import InputError
from yolov1_edge.sources import Sources
from yolov1_edge.sources.frame import Frame
from yolov1_edge.spec import ModelSpec

__all__ = ["Detections", "Detector", "Frame", "InputError", "ModelSpec", "Sources"]
