import base64
import http.client
import json

import numpy as np
import pytest
from cameras import CAT, free_port
from PIL import Image

from yolov1_edge import Detections, Frame, InputError
from yolov1_edge.drawing import draw_boxes, paint_boxes
from yolov1_edge.images import read_image
from yolov1_edge.outputs.preview import preview

FOUND = Detections(np.array([[32.0, 60, 96, 240]]), np.array([0.9]), np.array([1]), ("a", "<b>"), (320, 240))


def test_a_box_by_hand():
    pixels = np.zeros((5, 6, 3), np.uint8)
    paint_boxes(pixels, np.array([[1.2, 2.0, 9.0, 5.0]]), [""], [0])
    assert pixels.any(axis=2).astype(int).tolist() == [
        [0] * 6,
        [0] * 6,
        [0, *[1] * 5],
        [0, 1, 0, 0, 0, 1],
        [0, *[1] * 5],
    ]


@pytest.mark.parametrize("size_wh", [(8, 5), (320, 240), (1300, 700)])
def test_video_frames_and_pictures_are_drawn_alike(size_wh):
    random = np.random.default_rng(0)
    xyxy = np.sort(random.uniform(-0.1, 1.1, (20, 2, 2)), axis=1).reshape(20, 4) * (size_wh * 2)
    marks = xyxy, [f"é 猫 {number}" for number in range(20)], range(20)
    pixels = random.integers(0, 256, (*size_wh[::-1], 3), np.uint8)
    expected = np.asarray(draw_boxes(Image.fromarray(pixels), *marks))
    assert (expected != pixels).any()
    paint_boxes(pixels, *marks)
    np.testing.assert_array_equal(pixels, expected)


def test_the_preview_serves_only_its_page_and_only_to_localhost():
    port = free_port()

    def get(path, host="localhost"):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", path, headers={"Host": host})
        response = connection.getresponse()
        return response.status, response.read()

    with preview(port=port) as show:
        assert show.__self__.server_address == ("127.0.0.1", port)
        show(Frame("camera 0", CAT, 4, arrived=0.0, dropped=2), FOUND)
        (pane,) = json.loads(get("/latest")[1])
        assert (pane["objects"], pane["dropped"]) == ({"<b>": 1}, 2)
        assert read_image(base64.b64decode(pane["jpeg"])).size_wh == (320, 240)
        assert b"textContent" in get("/preview-watch.js")[1]
        assert [get("/preview.py")[0], get("/latest", host="another.example")[0]] == [404, 403]
        with pytest.raises(InputError, match="Cannot listen"), preview(port=port):
            pass
