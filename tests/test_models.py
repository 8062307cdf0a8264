import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from yolov1_edge import InputError
from yolov1_edge.images import read_image
from yolov1_tf.datasets.formats.voc import VOC_CLASSES
from yolov1_tf.loading import load_detector, model_path
from yolov1_tf.models.building import build
from yolov1_tf.models.darknet.importing import output_order
from yolov1_tf.models.network import Network
from yolov1_tf.models.packing import pack
from yolov1_tf.models.presets import PRESETS, with_size

CFG = "[net]\nwidth=8\nheight=8\n{}[connected]\noutput=6\nactivation=linear\n[detection]\nclasses=1\nside=1\nsqrt=1\n"


def test_fast_has_darknets_size():
    model = build(PRESETS["fast"], PRESETS["fast"].spec(VOC_CLASSES)).model
    assert (model.count_params(), model.output_shape) == (27_099_950, (None, 7, 7, 30))


def test_an_import_matches_darknet_in_keras_and_tflite_and_fine_tunes(yolov1, shared, shapes):
    cfg, weights, png, npy = (shared / f"reference/darknet-small.{end}" for end in ("cfg", "weights", "png", "npy"))
    content = weights.read_bytes()
    header = 20 if np.frombuffer(content, "<i4", 2) @ (10, 1) >= 2 else 16
    other = np.int32([0, 1, 0, 0] if header == 20 else [0, 2, 0, 0, 0]).tobytes()
    Path("other.weights").write_bytes(other + content[header:])
    assert yolov1("import", cfg, weights, "--out", "a.keras").status == 0
    assert yolov1("import", cfg, "other.weights", "--out", "b.keras").status == 0
    assert yolov1("convert", "a.keras", "--fp32").status == 0
    assert yolov1("convert", "a.keras", "--onnx").status == 0
    for model in ("a.keras", "b.keras", "a-fp32.tflite", "a.onnx"):
        detector = load_detector(model)
        expected = np.load(npy).ravel()[output_order(detector.spec)]
        np.testing.assert_allclose(detector.infer([read_image(png).pixels])[0], expected, atol=1e-4, rtol=0)
    training = ("--data", shapes, "--epochs", 2, "--batch-size", 16, "--learning-rate", 1e-4, "--out", "run")
    assert yolov1("train", "--weights", "a.keras", *training).status == 0
    assert yolov1("convert", "run", "--int8").status == 0
    assert load_detector("run/best-int8.tflite").spec.class_names == ("ellipse", "rectangle", "triangle")


def test_an_import_by_hand(yolov1):
    Path("net.cfg").write_text(CFG.format("[crop]\ncrop_width=8\ncrop_height=8\n[maxpool]\nsize=2\nstride=2\n"))
    kernel = np.zeros((6, 3, 4, 4), np.float32)
    kernel[:, 1, 0, 3] = range(6)  # Every output reads green at the top right.
    Path("net.weights").write_bytes(bytes(16) + np.ones(6, np.float32).tobytes() + kernel.tobytes())
    assert yolov1("import", "net.cfg", "net.weights", "--out", "net.keras").status == 0
    pixels = np.zeros((8, 8, 3), np.uint8)
    pixels[1, 6, 1] = 204  # 0.8, which [crop] makes 0.6.
    output = load_detector("net.keras").infer([pixels]).ravel()
    np.testing.assert_allclose(output, 1 + 0.6 * np.array([2, 3, 4, 5, 1, 0]), atol=1e-5)


@pytest.mark.parametrize(
    ("layers", "message"),
    [("", "has 100 bytes, but net.cfg needs 4,648"), ("[route]\nlayers=-1\n", "net.cfg:4: [route] is not a YOLOv1")],
)
def test_a_bad_import_is_refused_with_the_reason(yolov1, layers, message):
    Path("net.cfg").write_text(CFG.format(layers))
    Path("net.weights").write_bytes(bytes(100))
    assert message in yolov1("import", "net.cfg", "net.weights", "--out", "net.keras").err
    assert not Path("net.keras").exists()


@pytest.mark.parametrize("change", [{"class_name": "Lambda"}, {"module": "this"}])
def test_a_model_file_cannot_name_code(change):
    with zipfile.ZipFile(model_path("edge-s:float")) as source, zipfile.ZipFile("m.keras", "w") as target:
        config = json.loads(source.read("config.json"))
        config["config"]["layers"][1].update(change)
        target.writestr("config.json", json.dumps(config))
        target.writestr("yolov1.json", source.read("yolov1.json"))
    with pytest.raises(InputError, match=r"Lambda layer|module this"):
        Network.load(Path("m.keras"))


def test_grid_boxes_classes_and_size_are_settable():
    spec = replace(with_size(PRESETS["fast"].spec(("a", "b")), (64, 128), 3), boxes_per_cell=4, classes_per_box=True)
    assert build(PRESETS["fast"], spec).model.output_shape == (None, 3, 3, 4 * (5 + 2))


def test_packing_halves_a_file_and_keeps_its_weights_to_float16():
    source = Path(__file__).parent / "fixtures/format-1/best.keras"
    pack(source, Path("packed.keras"))
    assert Path("packed.keras").stat().st_size < source.stat().st_size / 2
    before, after = (load_detector(path).backend.model.get_weights() for path in (source, "packed.keras"))
    for old, new in zip(before, after):
        np.testing.assert_array_equal(new, old.astype(np.float16) if old.ndim > 1 else old)
