from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from yolov1_edge import Detector, InputError, ModelSpec
from yolov1_edge.backends import find_model
from yolov1_tf.datasets.formats.voc import VOC_CLASSES
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.export import conversion, rounding, tflite
from yolov1_tf.export.calibration import Images, draw_samples, find_images
from yolov1_tf.export.folding import Node
from yolov1_tf.loading import load_detector
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.starting_point import starting_network


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The shipped weights at a size that is quick to convert, and varied unlabelled photos."""
    folder = tmp_path_factory.mktemp("small")
    starting_network(Settings(model="edge-m", size="72"), VOC_CLASSES).save(folder / "cats.keras")
    (folder / "photos").mkdir()
    with Image.open(PHOTO) as photo:
        for number in range(20):
            photo.rotate(18 * number, translate=(number, 0)).save(folder / f"photos/{number}.png")
    return folder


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


@pytest.mark.parametrize("model", ["edge-n", "edge-s", "edge-m"])
def test_a_shipped_model_is_one_integer_xnnpack_partition(model):
    assert_one_xnnpack_partition(model)


@pytest.mark.parametrize("precision", ["fp32", "onnx"])
def test_float_files_and_keras_agree_on_photos(request, precision):
    photos = [PHOTO, *sorted((Path(request.config.rootpath.parent) / "shared/data/voc-sample").rglob("*.jpg"))[:8]]
    original, converted = load_detector("edge-s:float"), Detector(conversion.convert("edge-s", precision))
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


def test_a_model_calibrated_on_black_images_is_refused_even_past_the_first_guard(yolov1, small, monkeypatch):
    def blackened(*arguments, draw=conversion.draw_samples):
        return draw(*arguments)._replace(calibration=[np.zeros((72, 72, 3), np.uint8)] * 2)

    monkeypatch.setattr(conversion, "draw_samples", blackened)
    status, _, err = yolov1("convert", small / "cats.keras", "--int8", "--data", small / "photos", "--out", "a.tflite")
    assert status == 1
    assert "strays from" in err
    assert not list(Path().iterdir())


def test_a_letterbox_s_bars_do_not_disguise_black_images():
    paths = [Path(f"{height}.png") for height in range(10, 40, 5)]
    for path in paths:
        Image.new("RGB", (64, int(path.stem))).save(path)
    spec = ModelSpec("test", ("a",), (64, 64), (2, 2), 1, resize="letterbox")
    with pytest.raises(InputError, match="blank"):
        draw_samples(Images(paths, [], []), spec, calibrating=True)


def test_check_images_are_never_calibrated_or_tuned_on_and_test_images_are_never_used(shapes):
    spec = ModelSpec("test", ("a",), (32, 32), (2, 2), 1)
    samples = draw_samples(find_images(Path("a.keras"), [shapes], None), spec, calibrating=True)
    assert {path.name[:5] for path in samples.tuning} == {"train"}
    assert {sample.path.name[:3] for sample in samples.check if sample.labels} == {"val"}
    assert samples.validated
    assert not {sample.path for sample in samples.check} & {*samples.tuning}
    assert not {sample.pixels.tobytes() for sample in samples.check} & {each.tobytes() for each in samples.calibration}
    assert not draw_samples(find_images(Path("a.keras"), [shapes], "trainval"), spec, calibrating=True).validated


def test_an_operation_too_new_for_a_jetson_is_refused(monkeypatch):
    content = find_model("edge-s").read_bytes()
    tflite.check_versions(content)
    monkeypatch.setitem(tflite.NEWEST_VERSIONS, "CONV_2D", 2)
    with pytest.raises(InputError, match="CONV_2D version 3"):
        tflite.check_versions(content)


def test_a_range_clips_rare_peaks_but_only_so_far():
    common = [[-1.0] * 20, [8.0] * 20]
    assert rounding.choose_range(np.hstack([common, [[-1], [10]]])) == (0, 8)
    assert rounding.choose_range(np.hstack([common, [[10], [20]]])) == pytest.approx((-7, 14))
    assert rounding.choose_range(np.hstack([common, [[10], [20]]]), clip=False) == (-10, 20)


def test_bias_correction_by_hand():
    # The step is 1/127, so 0.3 is stored as 38/127, and an input of 10 loses 10 × (0.3 - 38/127).
    kernel = np.array([[1.0], [0.3]], np.float32)
    node = Node("dense", "Dense", ["images"], {}, (1,), [kernel, np.zeros(1, np.float32)], "relu")
    mean = np.array([2, 10], np.float32)
    rounding.correct_biases([node], {"images": rounding.Activations(0, 10, mean, mean**2)})
    assert node.weights[1] == pytest.approx(10 * (0.3 - 38 / 127), abs=1e-6)


def test_pruning_and_qat_reach_the_exported_file(yolov1, small):
    options = ("--data", small / "photos", "--qat", "--prune", 0.1, "--steps", 6, "--out", "a.tflite")
    status, _, err = yolov1("convert", small / "cats.keras", "--int8", *options)
    assert status == 0, err
    assert err.count("MB compressed") == 2
    assert_one_xnnpack_partition("a.tflite")
    detector = Detector("a.tflite")
    assert detector.spec.conversion == "int8 qat pruned10"
    assert sum(share for _, share in detector.spec.layer_errors) == pytest.approx(1, abs=0.01)
    interpreter = detector.backend.interpreter
    (largest,) = [tensor for tensor in interpreter.get_tensor_details() if list(tensor["shape"]) == [1280, 1, 1, 320]]
    assert (interpreter.get_tensor(largest["index"]) == 0).mean() == pytest.approx(0.1, abs=0.02)


def test_a_cropped_grid_converts_to_onnx(small):
    photo = small / "photos/0.png"
    converted = Detector(conversion.convert(small / "cats.keras", "onnx", out=Path("a.onnx")), conf=0.05)
    assert converted(photo).backend == "onnxruntime-cpu"
    np.testing.assert_allclose(converted(photo).xyxy, load_detector(small / "cats.keras", 0.05)(photo).xyxy, atol=0.05)
    model = onnx.load("a.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [entry.version for entry in model.opset_import] == [13]


def test_convert_says_what_is_missing(yolov1):
    assert "no run under runs/" in yolov1("convert", "--int8").err
    assert "Give them with --data" in yolov1("convert", "edge-s", "--int8").err
    assert yolov1("convert", "edge-s").status == 2
    assert yolov1("convert", "edge-s", "--fp16", "--qat").status == 2
