"""From boxes to answers: an id for each object, counts at lines and in zones, and events."""

from yolov1_edge.tracking.counter import Counter
from yolov1_edge.tracking.regions import Line, Zone
from yolov1_edge.tracking.results import Event, Tracked
from yolov1_edge.tracking.stages import count, only_events, track
from yolov1_edge.tracking.tracker import Tracker

__all__ = ["Counter", "Event", "Line", "Tracked", "Tracker", "Zone", "count", "only_events", "track"]
