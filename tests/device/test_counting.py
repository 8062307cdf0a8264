import numpy as np
import pytest
from scenes import box, events, play, walk

from yolov1_edge import Frame, InputError
from yolov1_edge.tracking import Line, Zone, count, only_events

DOOR = Line("door", (0.5, 0.8), (0.5, 0.2))  # From the bottom up, so "in" is to the right.
YARD = Zone("yard", [(0.4, 0.2), (0.6, 0.2), (0.6, 1), (0.4, 1)])
GONE = [[]] * 30


def jitter(x, frames=100, seed=0):
    return [[box(x + shift)] for shift in np.random.default_rng(seed).uniform(-7, 7, frames)]


@pytest.mark.parametrize(
    ("frames", "going_in", "going_out"),
    [
        (walk(400, 600), 1, 0),
        (walk(400, 600, 400, 600), 2, 1),
        (walk(400, 500) + jitter(500) + walk(500, 600), 1, 0),
        (walk(400, 500) + jitter(500) + walk(500, 400), 0, 0),
        ((jitter(500, 10) + GONE + jitter(500, 10, seed=1) + GONE) * 2, 0, 0),
        (walk(400, 600, y=50), 0, 0),
        (walk(400, 470) + [[]] * 6 + walk(540, 600), 1, 0),
        (walk(400, 506, step=4) + GONE, 1, 0),
        (walk(490, 610, step=30), 1, 0),
    ],
    ids=[
        "through",
        "there and back",
        "lingers on the line",
        "lingers and turns back",
        "flickers on the line",
        "past the end",
        "unseen while crossing",
        "vanishes just beyond",
        "crosses before it has an id",
    ],
)
def test_crossings(frames, going_in, going_out):
    results = play(frames, [DOOR])
    assert results[-1].counts == {"door": {"in": going_in, "out": going_out}}
    assert results[0].counts == {"door": {"in": 0, "out": 0}}
    assert sum("crossed" in event for event in events(results)) == going_in + going_out


@pytest.mark.parametrize(
    ("before", "after", "crossings"),
    [
        (walk(380, 460), walk(540, 700, height=160), ["person #2 crossed door going in"]),
        (walk(380, 460), walk(640, 380, height=160), ["person #2 crossed door going out"]),
        (walk(380, 460), walk(540, 700, height=160, name="dog"), []),
        (walk(380, 460), walk(700, 900, height=160), []),
        (walk(460, 380), walk(540, 700, height=160), []),
        (walk(380, 460, y=50), walk(540, 700, y=50, height=160), []),
        (walk(380, 540), walk(470, 300, height=160), ["person #1 crossed door going in"]),
    ],
    ids=["goes on", "comes towards it", "another class", "far beyond", "was leaving", "past the end", "had crossed"],
)
def test_a_track_that_ends_before_the_line_and_one_that_begins_beyond_it_are_one_crossing(before, after, crossings):
    """The second's boxes are too tall for the tracker to take it for the first."""
    results = play(before + [[]] * 3 + after + GONE, [DOOR])
    assert [event for event in events(results) if "appeared" not in event] == crossings
    assert "#2 appeared" in str(events(results))


def test_downward_is_in_for_a_line_from_left_to_right_and_classes_are_counted_apart():
    frames = [[box(200, y, name="cat"), box(600, y, name="cat"), box(800, 500 - y)] for y in range(100, 400, 10)]
    last = play(frames, [Line("gate", (0, 0.5), (1, 0.5))])[-1]
    assert last.counts_by_class == {"gate": {"cat": {"in": 2, "out": 0}, "person": {"in": 0, "out": 1}}}
    assert last.totals() == ["gate: 2 in, 1 out (cat 2 in, 0 out; person 0 in, 1 out)"]


@pytest.mark.parametrize("seed", range(5))
def test_in_less_out_is_where_a_wanderer_ends_up(seed):
    stops = [400, *np.random.default_rng(seed).choice([420, 495, 505, 580], 12) + np.arange(12) / 10, 600]
    counts = play(walk(*stops, step=4), [DOOR])[-1].counts["door"]
    assert counts["in"] - counts["out"] == 1


def test_a_zone_says_who_is_inside_and_for_how_long():
    results = play(walk(305, 705), [YARD])  # At 100 pixels a second, through 200 pixels.
    assert events(results) == ["person #1 appeared", "person #1 entered yard", "person #1 left yard after 1.9 s"]
    line = results[20].to_dict()
    assert (line["counts"], line["dwell"]) == ({"yard": {"inside": 1}}, {"yard": {"1": 1.0}})
    assert results[20].totals() == ["yard: 1 inside (person 1 inside; #1 for 1 s)"]
    assert results[-1].counts == {"yard": {"inside": 0}}


def test_jitter_on_a_zone_s_edge_is_one_visit_and_vanishing_ends_it():
    results = play(walk(300, 400) + jitter(400) + walk(400, 500) + GONE, [YARD])
    assert [event.kind for found in results for event in found.events] == ["appeared", "entered", "left"]


def test_the_anchor_decides_what_is_inside_even_at_the_frame_s_edge():
    floor, frames = Zone("floor", [(0, 0.95), (1, 0.95), (1, 1), (0, 1)]), [[box(500, 450)]] * 3
    assert play(frames, [floor])[-1].counts["floor"]["inside"] == 0
    assert play(frames, [floor], anchor="bottom")[-1].counts["floor"]["inside"] == 1


def test_geometry_by_hand():
    corner = Zone("L", [(0, 0), (0.2, 0), (0.2, 0.8), (1, 0.8), (1, 1), (0, 1), (0, 0)])
    assert [corner.contains(point) for point in [(0.1, 0.1), (0.5, 0.5), (0.5, 0.9), (0.1, 0.8)]] == [1, 0, 1, 1]
    assert corner.distance((0.5, 0.5), size=(0.1, 0.2)) == pytest.approx(1.5)
    assert DOOR.offset((0.45, 0.1), size=(0.1, 0.2)) == pytest.approx(-0.5)


def test_lines_zones_and_anchors_are_drawn():
    found = play([[box(100, 400)]] * 2, [DOOR, YARD])[-1]
    yellow = (np.asarray(found.draw(np.zeros((250, 500, 3), np.uint8))) == (255, 230, 0)).all(axis=2)
    on_line, on_zone, anchor, arrow, behind_arrow = (180, 249), (200, 199), (200, 50), (124, 258), (124, 240)
    assert [yellow[point] for point in (on_line, on_zone, anchor, arrow, behind_arrow)] == [1, 1, 1, 1, 0]


def test_the_stages_keep_sources_apart_and_choose_events():
    right, left = play(walk(400, 600)), play(walk(600, 400))
    stream = [
        (Frame(f"camera {camera}", None, number), found)
        for number, pair in enumerate(zip(right, left))
        for camera, found in enumerate(pair)
    ]
    results = [found for _, found in only_events(count(stream, [DOOR]), ["crossed"])]
    assert events(results) == ["person #1 crossed door going in", "person #1 crossed door going out"]
    assert [found.counts["door"] for found in results[-2:]] == [{"in": 1, "out": 0}, {"in": 0, "out": 1}]


def test_mistakes_in_python_are_refused_before_the_stream_is_read():
    with pytest.raises(InputError, match="named 'door'"):
        count(iter(pytest.fail, None), [DOOR, DOOR])
    with pytest.raises(InputError, match="two numbers"):
        Zone("yard", [0, 0, 1, 0, 1, 1])
    with pytest.raises(InputError, match="Did you mean 'centre'"):
        count([], [DOOR], anchor="center")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--line 0,0.5,1,0.5", "expected NAME=X0,Y0,X1,Y1"),
        ("--line a=0,0.5,1", "expected NAME=X0,Y0,X1,Y1"),
        ("--line a=0,0,5,1,0,5", "expected NAME=X0,Y0,X1,Y1"),
        ("--line a=0,5;0,5", "expected NAME=X0,Y0,X1,Y1"),
        ("--line a=0,240,640,240", "divide pixels"),
        ("--line a=0,nan,1,1", "outside the frame"),
        ("--line a=0.5,0.5,0.5,0.5", "the same point"),
        ("--line a=0,1,1,1", "frame's edge"),
        ("--zone a=0,0,1,1", "at least three corners"),
        ("--zone a=0,0,0.5,0.5,1,1", "no area"),
        ("--zone a=0,0,1,0,0,1,1,1", "cross each other"),
        ("--zone a=" + "0,0," * 101, "at most 100"),
        ("--line a=0,0,1,1 --zone a=0,0,1,0,1,1", "named 'a'"),
        ("--on crosed", "Did you mean 'crossed'"),
        ("--on entered", "without a --zone"),
        ("--fps 0", "expected a number"),
    ],
)
def test_bad_flags_are_refused_before_a_source_is_opened(yolov1, monkeypatch, flags, message):
    monkeypatch.setattr("yolov1_tf.cli.detect_command.Sources", pytest.fail)
    status, _, err = yolov1("detect", "video.mp4", *flags.split())
    assert status == 2
    assert message in err
