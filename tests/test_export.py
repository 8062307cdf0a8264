from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from yolov1_edge import Detector
from yolov1_tf.demo import PHOTO
from yolov1_tf.export import conversion
from yolov1_tf.loading import load_detector


def assert_one_xnnpack_partition(model):
    interpreter = Detector(model).backend.interpreter
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    operations = interpreter._get_ops_details()
    (partition,) = [operation for operation in operations if operation["op_name"] == "DELEGATE"]
    assert source["index"] in partition["inputs"]
    assert list(partition["outputs"]) == [result["index"]]
    assert not {"MUL", "QUANTIZE", "DEQUANTIZE"} & {operation["op_name"] for operation in operations}
    assert {np.dtype(tensor["dtype"]).name for tensor in interpreter.get_tensor_details()} == {"int8", "int32"}
    assert source["quantization"] == (pytest.approx(1 / 255), -128)


def test_the_shipped_model_is_one_integer_xnnpack_partition():
    assert_one_xnnpack_partition("edge-s")


def test_float_tflite_and_keras_agree_on_photos(request):
    photos = [PHOTO, *sorted((Path(request.config.rootpath.parent) / "shared/data/voc-sample").rglob("*.jpg"))[:8]]
    original, converted = load_detector("edge-s:float"), Detector(conversion.convert("edge-s", "fp32"))
    for photo in photos:
        expected, actual = original(photo), converted(photo)
        assert actual.class_id.tolist() == expected.class_id.tolist()
        np.testing.assert_allclose(actual.xyxy, expected.xyxy, atol=1e-3 * min(expected.size_wh))
        np.testing.assert_allclose(actual.confidence, expected.confidence, atol=1e-3)


@pytest.mark.parametrize(("kind", "message"), [("none", "no images"), ("black", "blank"), ("same", "all alike")])
def test_useless_calibration_images_are_refused(yolov1, kind, message):
    Path("photos").mkdir()
    for number in range(0 if kind == "none" else 5):
        (Image.new("RGB", (40, 40)) if kind == "black" else Image.open(PHOTO)).save(f"photos/{number}.png")
    status, _, err = yolov1("convert", "edge-s", "--int8", "--data", "photos")
    assert status == 1
    assert message in err
    assert not list(Path().glob("*.tflite"))


def test_a_broken_conversion_replaces_nothing(yolov1, monkeypatch):
    def normalised_twice(model, fold=conversion.fold):
        nodes = fold(model)
        nodes[1].weights[0] /= 255
        return nodes

    monkeypatch.setattr(conversion, "fold", normalised_twice)
    Path("model.tflite").write_text("precious")
    status, _, err = yolov1("convert", "edge-s", "--fp16", "--out", "model.tflite")
    assert status == 1
    assert "strays from" in err
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]


def test_convert_says_what_is_missing(yolov1):
    assert "no run under runs/" in yolov1("convert", "--int8").err
    assert "Give them with --data" in yolov1("convert", "edge-s", "--int8").err
    assert yolov1("convert", "edge-s").status == 2
