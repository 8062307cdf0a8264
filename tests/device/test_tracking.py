import json
from pathlib import Path

import numpy as np
import pytest
from cameras import write_video
from PIL import Image
from scenes import SIZE_WH, box, cat_frames, detections, events, play, walk

from yolov1_edge import Detector, InputError
from yolov1_edge.tracking import Tracker, track
from yolov1_edge.tracking.colours import box_colours
from yolov1_edge.tracking.motion import Motion


def ids(results):
    return [found.tracker_id.tolist() for found in results]


def test_the_filter_agrees_with_the_textbook_s_matrices():
    """In units of the box's size, 20 pixels. One step of half a second, a measurement, and another step."""
    step, push = np.array([[1, 0.5], [0, 1]]), 0.08 * np.array([[0.5**3 / 3, 0.5**2 / 2], [0.5**2 / 2, 0.5]])
    covariance = step @ np.diag([0.007, 3.0]) @ step.T + push + np.diag([0.005 * 0.5, 0])
    gain = covariance[:, 0] / (covariance[0, 0] + 0.007)
    motion = Motion([0, 0, 20, 20], SIZE_WH)
    motion.predict(0.5)
    motion.correct([8, 0, 28, 20])
    motion.predict(0.5)
    assert (motion.x, motion.y) == pytest.approx((10 + (step @ (8 * gain))[0], 10))


def test_an_id_comes_with_the_second_box_and_one_box_alone_is_no_event():
    results = play([[box(100)], [box(105), box(800)], [box(110)], [box(115)]])
    assert ids(results) == [[-1], [1, -1], [1], [1]]
    assert [each["id"] for each in results[1].to_dict()["detections"]] == [1, None]
    assert results[1].captions == ["person #1 0.90", "person 0.90"]
    assert results[1][1].tracker_id.tolist() == [-1]
    assert events(results) == ["person #1 appeared"]


def test_weak_boxes_continue_a_track_but_start_none():
    results = play([[box(100 + 5 * n, score=0.9 if n < 3 else 0.15), box(700, score=0.25)] for n in range(60)])
    assert ids(results[1:]) == [[1]] * 59


def test_dropped_frames_are_bridged_by_time():
    """Two objects go the same way. After the gap, the second is where the first would be one frame later."""
    times = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 1.6, 1.7]
    results = play([[box(300 + 100 * t), box(200 + 100 * t, score=0.8)] for t in times], times=times)
    assert ids(results[1:]) == [[1, 2]] * 7


@pytest.mark.parametrize("rate", [0.2, 2, 30])
def test_a_short_absence_keeps_the_id_and_a_long_one_does_not(rate):
    def appearances(missing):
        frames = [[box(100 + 30 * n / max(rate, 2))] for n in range(int(4 + rate + missing))]
        frames[int(2 + rate) : -2] = [[]] * missing
        return len(events(play(frames, rate=rate)))

    assert (appearances(max(2, int(rate))), appearances(max(40, int(4 * rate)))) == (1, 2)


def test_whoever_is_there_after_a_camera_s_outage_is_new():
    assert ids(play([[box(100)]] * 5, times=[0, 0.1, 0.2, 600, 600.1]))[-1] == [2]


def test_an_object_at_rest_is_waited_for_longer():
    assert events(play([[box(100)]] * 100 + [[]] * 80 + [[box(103)]] * 3)) == ["person #1 appeared"]


@pytest.mark.parametrize(
    "frames", [walk(100, 400, 100, step=12), walk(100, 900, step=40), [[box(100)]] * 30 + walk(100, 400)]
)
def test_a_sharp_turn_a_fast_object_and_a_sudden_start_keep_their_id(frames):
    assert ids(play(frames)[1:]) == [[1]] * (len(frames) - 1)


def test_an_object_behind_another_is_still_reported_and_comes_out_with_its_id():
    frames = [[box(500, width=80, height=160)] + [box(x, score=0.8)] * (abs(x - 500) > 20) for x in range(300, 700, 10)]
    assert ids(play(frames)[1:]) == [[1, 2]] * 39


@pytest.mark.parametrize("coloured", [True, False])
def test_colours_tell_apart_two_who_meet_and_turn_back(coloured):
    tracker = Tracker(0.3)
    for number, apart in enumerate([*range(100, 19, -4), None, None, None, None, None, None, None, 24, 28, 32]):
        pixels = np.zeros((500, 1000, 3), np.uint8)
        boxes = [box(500 - apart), box(500 + apart, score=0.8)] if apart else []
        for channel, (left, top, right, bottom, _, _) in enumerate(boxes):
            pixels[int(top) : int(bottom), int(left) : int(right), channel] = 200
        found = tracker.update(detections(boxes), number / 10, pixels if coloured else None)
    assert (found.tracker_id[0] == 1) == (found.tracker_id[1] == 2)
    assert (found.tracker_id.tolist() != [2, 1]) == coloured


def test_turning_on_the_light_changes_no_id():
    tracker = Tracker(0.3)
    for number, boxes in enumerate(walk(100, 300, step=5)):
        pixels = np.full((50, 100, 3), 20 if number < 20 else (250, 200, 90), np.uint8)
        found = tracker.update(detections(boxes), number / 10, pixels)
    assert found.tracker_id.tolist() == [1]


@pytest.mark.parametrize(("neighbours", "shown"), [([], 1), ([box(380)], 0)])
def test_a_faint_object_that_changes_colour_keeps_its_id_only_where_no_other_is_near(neighbours, shown):
    tracker, results = Tracker(0.3), []
    for number in range(22):
        pixels = np.full((500, 1000, 3), 100, np.uint8)
        pixels[:, :350] = 150 if number >= 20 else 100
        boxes = [box(300, score=0.2 if number >= 20 else 0.9), *neighbours]
        results.append(tracker.update(detections(boxes), number / 5, pixels))
    assert results[-1].tracker_id.tolist().count(1) == shown


def test_colours_by_hand():
    pixels = np.zeros((100, 10, 3), np.uint8)
    pixels[:50] = 96
    pixels[50:, :, 0] = 144  # Its brightness is 48, and its channels are 96, -48 and -48 from that.
    expected = [2, 2, 2] * 2 + [(48 + 5 * 96) / 48, (48 - 5 * 48) / 48, (48 - 5 * 48) / 48] * 2
    view_of_bgr = pixels[..., ::-1].copy()[..., ::-1]
    for picture in (pixels, view_of_bgr):
        np.testing.assert_allclose(box_colours(picture, np.array([[0.0, 0, 10, 100]])), [expected], atol=1e-4)


def test_the_class_is_voted_and_two_guesses_are_one_object():
    dog, both = [box(100, name="dog", score=0.5)], [box(100, name="cat", score=0.6), box(101, name="dog", score=0.4)]
    results = play([dog, dog, both, both, both, dog])
    assert [found.class_name.tolist() for found in results] == [["dog"]] * 3 + [["cat"]] * 3
    assert ids(results[1:]) == [[1]] * 5


def test_a_cat_on_a_lap_has_a_track_of_its_own():
    assert ids(play([[box(100), box(100, 270, 0.8, "cat", height=45)]] * 2))[1] == [1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_any_boxes_and_any_clock_give_sound_results(seed):
    random, tracker, appeared = np.random.default_rng(seed), Tracker(0.3), []
    pixels = random.integers(100, 130, (50, 100, 3), np.uint8)
    for seconds in np.cumsum(random.choice([0, 0.03, 0.03, 0.3, -1, 5], 200)):
        boxes = [
            box(
                *random.uniform(-20, 200, 2), random.random(), random.choice(["cat", "dog"]), *random.integers(0, 90, 2)
            )
            for _ in range(random.integers(8))
        ]
        found = tracker.update(detections(boxes), seconds, pixels)
        appeared += [event.id for event in found.events]
        confirmed = found.tracker_id[found.tracker_id > 0].tolist()
        assert len(set(confirmed)) == len(confirmed)
        assert set(confirmed) <= set(found.first_boxes) <= set(appeared)
        assert ((found.xyxy >= 0) & (found.xyxy <= SIZE_WH * 2)).all()
        assert (np.diff(found.confidence) <= 0).all()
    assert appeared == list(range(1, len(appeared) + 1)) != []


def test_a_folder_is_a_video_and_each_source_has_its_own_tracks_and_counts(yolov1):
    Path("frames").mkdir()
    for number, picture in enumerate(cat_frames()):
        Image.fromarray(picture).save(f"frames/{number}.jpg")
    Path("frames/3.jpg").write_text("damaged")
    write_video(Path("back.avi"), cat_frames()[::-1], rate=5)
    flags = "--classes", "pet=cat+dog", "--fps", 5, "--line", "door=0.5,1,0.5,0", "--json"
    status, out, err = yolov1("detect", "frames", "back.avi", *flags)
    lines = [json.loads(line) for line in out.splitlines()]
    assert status == 1
    assert [line["seconds"] for line in lines[:13]] == [number / 5 for number in range(14) if number != 3]
    assert [line["detections"][0]["id"] for line in (lines[0], lines[12], lines[13], lines[-1])] == [None, 1, None, 1]
    assert lines[12]["counts"] == {"door": {"in": 1, "out": 0}}
    assert lines[-1]["counts_by_class"] == {"door": {"pet": {"in": 0, "out": 1}}}
    assert "back.avi, door: 0 in, 1 out (pet 0 in, 1 out)" in err


def test_a_wrong_frame_rate_is_refused():
    with pytest.raises(InputError, match="fps must be"):
        next(track(Detector(), "frames", fps=0))


def test_people_on_a_real_street_are_counted(yolov1, shared):
    """By the true tracks of TUD-Campus, one person crosses the middle to the left and four to the right."""
    flags = "--classes", "person", "--line", "middle=0.5,0,0.5,1", "--json"
    counts = json.loads(yolov1("detect", shared / "data/mot/TUD-Campus/img1", *flags).out.splitlines()[-1])["counts"]
    assert counts["middle"] == pytest.approx({"in": 1, "out": 4}, abs=1)
