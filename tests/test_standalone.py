"""The standalone file, as our own code and other programs read it, and the page that describes it."""

import json
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from squares import COLOURS, SPEC, scene, square_finder, write_squares

from yolov1_edge import Detector, InputError, ModelSpec
from yolov1_edge.decoding import Decoder
from yolov1_edge.preprocessing import Placement
from yolov1_tf.export.conversion import convert
from yolov1_tf.export.graph.table import node_types
from yolov1_tf.export.writers import standalone, tflite
from yolov1_tf.models.network import Network

PAGE = (Path(__file__).resolve().parents[1] / "docs/other-programs.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds data, and the standalone file of a model that uses both a letterbox and voting."""
    folder = write_squares(tmp_path_factory.mktemp("standalone"), {"train": 20, "val": 8, "test": 4})
    Network(square_finder().model, replace(SPEC, voting=True, resize="letterbox")).save(folder / "model.keras")
    assert convert(folder / "model.keras", data=folder, standalone=True).name == "model-int8-standalone.tflite"
    return folder


@pytest.fixture
def file(folder):
    """The page's names for the file and a photo, which is 128 × 64 and has one blue object."""
    image, lines = scene(np.random.default_rng(3), objects=1)
    assert lines == "2 0.375 0.375 0.25 0.25\n"
    image.resize((128, 64)).save("photo.jpg", quality=95)
    return Path(shutil.copy(folder / "model-int8-standalone.tflite", "model.tflite"))


@pytest.mark.parametrize(
    "changes",
    [
        {"coding": "logit", "stride": 16},  # The last cells overhang the input.
        {"coding": "linear", "boxes_per_cell": 3},
        {"coding": "logit", "boxes_per_cell": 2, "classes_per_box": True, "hidden_classes": 2},
    ],
    ids=str,
)
def test_it_finds_what_the_decoder_finds_in_a_random_network_s_output(changes):
    random = np.random.default_rng(0)
    spec = replace(ModelSpec("test", COLOURS, (40, 72), (3, 5), 1), **changes)
    scale, offset = random.uniform(0.5, 1, spec.channels), spec.layout.join(0.7, 0.85, 0.4, 0.3)
    spec = replace(spec, output_scale=tuple(scale), output_offset=tuple(offset))
    weights = [random.normal(0, 0.15, (1, 1, 3, spec.channels)).astype(np.float32), np.zeros(spec.channels, np.float32)]
    config = {"strides": (16, 16), "padding": "same"}
    node = node_types()["Conv2D"]("only", ["images"], config, (40, 72, 3), (3, 5, spec.channels), weights)
    content = tflite.to_tflite([node], "fp32", {}, [])
    tflite.save(content, spec, Path("plain.tflite"))
    standalone.save(content, replace(spec, standalone=True), Path("standalone.tflite"))

    plain, packed = Detector("plain.tflite", 0.001), Detector("standalone.tflite", 0.001, threads=2)
    interpreter = packed.backend.interpreter
    for image in random.integers(0, 256, (5, 90, 120, 3), np.uint8):
        expected, actual = plain(image), packed(image)
        assert 10 < len(expected) < len(Detector(plain.backend, 0.001, iou=1)(image))  # NMS has work to do.
        assert interpreter.get_tensor(interpreter.get_output_details()[3]["index"]) == [len(expected)]
        assert actual.class_id.tolist() == expected.class_id.tolist()
        np.testing.assert_allclose(actual.confidence, expected.confidence, atol=1e-5)
        np.testing.assert_allclose(actual.xyxy, expected.xyxy, atol=0.01)


def test_detect_eval_and_compare_take_it(yolov1, folder, file):
    (found,) = json.loads(yolov1("detect", "photo.jpg", "--model", file, "--json").out)["detections"]
    assert (found["class"], found["xyxy"]) == ("blue", pytest.approx([32, 16, 64, 32], abs=3))
    assert json.loads(yolov1("detect", "photo.jpg", "--model", file, "--json", "--classes=red").out)["detections"] == []
    assert json.loads(yolov1("eval", file, "--data", folder, "--json").out)["map"] == 1
    models = json.loads(yolov1("compare", folder / "model.keras", file, "--data", folder, "--json").out)["models"]
    assert [model["map"] for model in models] == [1, 1]


def test_it_describes_what_it_really_does_and_refuses_what_it_cannot(yolov1, file):
    spec = ModelSpec.read(file)
    assert (spec.standalone, spec.voting, spec.resize, spec.conversion) == (True, False, "stretch", "int8 standalone")
    with pytest.raises(InputError, match="iou cannot be"):
        Detector(file, iou=0.6)
    assert "its grid cannot be drawn" in yolov1("explain", "photo.jpg", "--model", file).err
    Network(square_finder().model, replace(SPEC, tile=64)).save(Path("tiled.keras"))
    assert "trained on tiles 64 pixels wide" in yolov1("convert", "tiled.keras", "--standalone").err


class Table(flatbuffers.table.Table):
    """Reads a flatbuffer's table by field number, with nothing of the writer's."""

    def place(self, field):
        return self.Pos + self.Offset(4 + 2 * field)

    def table(self, field):
        return Table(self.Bytes, self.Indirect(self.place(field)))

    def tables(self, field):
        offset = self.Offset(4 + 2 * field)
        return [
            Table(self.Bytes, self.Indirect(self.Vector(offset) + 4 * row)) for row in range(self.VectorLen(offset))
        ]

    def numbers(self, field, dtype, count=1, start=None):
        return np.frombuffer(self.Bytes, dtype, count, start or self.place(field)).tolist()


def test_its_metadata_has_what_mediapipe_asks_for(file):
    model = schema.ModelT.InitFromPackedBuf(file.read_bytes())
    (entry,) = [entry for entry in model.metadata if entry.name == b"TFLITE_METADATA"]
    content = model.buffers[entry.buffer].data.tobytes()
    assert content[4:8] == b"M001"
    (graph,) = Table(content, int.from_bytes(content[:4], "little")).tables(3)
    location, category, score, _ = outputs = graph.tables(3)
    assert [each.String(each.place(0)) for each in outputs] == [
        b"location",
        b"category",
        b"score",
        b"number of detections",
    ]
    box = location.table(3).table(1)
    assert box.numbers(0, np.uint32, 4, box.Vector(box.Offset(4))) == [1, 0, 3, 2]
    assert score.tables(4)[0].table(1).numbers(0, np.float32) == [pytest.approx(ModelSpec.read(file).conf)]
    (labels,) = category.tables(6)
    assert zipfile.ZipFile(file).read(labels.String(labels.place(0)).decode()) == b"red\ngreen\nblue\n"


def test_its_tensors_are_those_that_frigate_reads(file):
    interpreter = Detector(file).backend.interpreter
    tensors = interpreter.get_input_details() + interpreter.get_output_details()
    assert [(each["name"], np.dtype(each["dtype"]).name, each["shape"].tolist()) for each in tensors] == [
        ("image", "uint8", [1, 64, 64, 3]),
        ("boxes", "float32", [1, 300, 4]),
        ("classes", "float32", [1, 300]),
        ("scores", "float32", [1, 300]),
        ("count", "float32", [1]),
    ]


@pytest.mark.parametrize("package", ["ai_edge_litert", "mediapipe"])
def test_the_page_s_programs_find_the_object(file, capsys, package):
    (example,) = [example for example in EXAMPLES if package in example]
    program = compile(example, "other-programs.md", "exec")
    pytest.importorskip(package)
    exec(program, {})
    name, score, *xyxy = capsys.readouterr().out.split()
    assert (name, float(score)) == ("blue", pytest.approx(0.95, abs=0.05))
    assert list(map(float, xyxy)) == pytest.approx([32, 16, 64, 32], abs=3)


def test_the_page_s_worked_example_is_what_the_decoder_does():
    def row(title):
        (line,) = re.findall(rf"^\| {title}[^|]*\|(.*)\|$", PAGE, re.MULTILINE)
        return [float(cell.replace("−", "-")) for cell in line.split("|")]

    (description,) = re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)
    spec = ModelSpec.from_json(json.dumps({"format_version": 3, "architecture": "", **json.loads(description)}), Path())
    output = np.full((*spec.grid_hw, spec.channels), -128, np.int8)
    assert "row 2 and column 3" in PAGE
    assert f"starts at byte {np.ravel_multi_index((2, 3, 0), output.shape)}" in PAGE
    output[2, 3] = row("stored")
    decoder = Decoder(spec, 6 / 255, -128)
    assert row("dequantized") == pytest.approx((output[2, 3] + 128.0) * 6 / 255, abs=5e-4)
    assert row("value") == pytest.approx(decoder.values(output[2, 3]), abs=5e-4)
    (found,) = decoder.detections(output, Placement((640, 480)), 0.25, 0.45)
    box = "({:.0f}, {:.0f}) to ({:.0f}, {:.0f})".format(*found.xyxy)
    assert f"a **{found.class_name}** with score **{found.confidence:.2f}**, from **{box}**" in " ".join(PAGE.split())
