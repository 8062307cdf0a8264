"""Made-up detections and frames, for the tests of tracking, counting and events."""

import numpy as np
from cameras import CAT

from yolov1_edge import Detections
from yolov1_edge.tracking import Counter, Tracker

CLASSES = ("person", "cat", "dog")
SIZE_WH = (1000, 500)


def box(x, y=250, score=0.9, name="person", width=40, height=100):
    """Describe an object by its centre, in pixels."""
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2, score, CLASSES.index(name)]


def detections(boxes, size_wh=SIZE_WH):
    rows = np.array(sorted(boxes, key=lambda row: -row[4]), float).reshape(-1, 6)
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int), CLASSES, size_wh)


def play(frames, regions=(), rate=10, times=None, anchor="centre"):
    """Track and count through a list of each frame's boxes, at a threshold of 0.3."""
    tracker, counter = Tracker(0.3), Counter(regions, anchor)
    times = np.arange(len(frames)) / rate if times is None else times
    return [counter.update(tracker.update(detections(boxes), float(time))) for boxes, time in zip(frames, times)]


def walk(*stops, step=10, **details):
    """Return the frames of one object that goes from each x to the next."""
    legs = (np.arange(start, end, step if end > start else -step) for start, end in zip(stops, stops[1:]))
    return [[box(x, **details)] for x in [*np.concatenate(list(legs)), stops[-1]]]


def events(results):
    return [str(event) for found in results for event in found.events]


def cat_frames(count=14):
    """Return pictures in which the photo of a cat moves from left to right, across the middle."""
    pictures = np.full((count, 300, 640, 3), 128, np.uint8)
    for picture, left in zip(pictures, np.linspace(0, 320, count).astype(int)):
        picture[30:270, left : left + 320] = CAT
    return list(pictures)
