import numpy as np
import pytest

from yolov1_edge import InputError, ModelSpec
from yolov1_edge.class_groups import ClassGroups
from yolov1_edge.decoding import Decoder
from yolov1_edge.preprocessing import Placement

KNOWN = ("car", "bus", "c++", "a=b", "car+bus stop")
CHANCES = np.array([[1.0, 2.0, 4.0, 8.0, 16.0]])


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ([], {"car": 1, "bus": 2, "c++": 4, "a=b": 8, "car+bus stop": 16}),
        (["bus", "bus"], {"bus": 2}),
        (["c++", "a=b", "car+bus stop"], {"c++": 4, "a=b": 8, "car+bus stop": 16}),
        (["vehicle=car+bus"], {"vehicle": 3}),
        ([" vehicle = car + bus ", "car"], {"vehicle": 3, "car": 1}),
        (["car=car+bus+car"], {"car": 3}),
        (["car+bus"], {"car+bus": 3}),
        (["odd=c+++a=b+car+bus stop"], {"odd": 28}),
        (["coach=bus"], {"coach": 2}),
    ],
)
def test_each_group_adds_up_its_members(choices, expected):
    groups = ClassGroups(KNOWN, choices)
    assert groups.names[: len(KNOWN)] == KNOWN
    assert dict(zip([groups.names[at] for at in groups.ids], groups.probabilities(CHANCES)[0])) == expected


@pytest.mark.parametrize(
    ("choice", "message"),
    [("cra", "Did you mean 'car'"), ("v=car+buss", "Unknown class 'buss'"), ("=car", "vehicle="), ("v=", "vehicle=")],
)
def test_a_wrong_choice_is_named(choice, message):
    with pytest.raises(InputError, match=message):
        ClassGroups(KNOWN, [choice])


def test_classes_merge_before_the_threshold_and_before_nms():
    spec = ModelSpec("test", ("car", "bus", "dog"), (32, 64), (1, 2), 1)
    # Both cells see the same box. One cannot decide between car and bus, and the other says bus.
    output = np.array([[[1, 0.5, 0.5, 0.5, 1, 0.45, 0.45, 0.1], [0, 0.5, 0.5, 0.5, 1, 0, 0.6, 0]]], np.float32)
    found = Decoder(spec, classes=["vehicle=car+bus"]).detections(output, Placement((64, 32)), 0.5, 0.45)
    assert [(each.class_name, each.class_id, round(each.confidence, 3)) for each in found] == [("vehicle", 3, 0.9)]
