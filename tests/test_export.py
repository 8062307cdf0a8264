"""Conversion from end to end: which images it takes, what it refuses, and what the file then says of itself."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from squares import SPEC, scene, square_finder, write_squares

from yolov1_edge import Detector, InputError, ModelSpec
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.datasets.seen import Seen
from yolov1_tf.evaluation.scoring import evaluate
from yolov1_tf.export import converter, self_check
from yolov1_tf.export.calibration import calibration_inputs
from yolov1_tf.export.conversion import convert
from yolov1_tf.export.graph.running import as_images
from yolov1_tf.export.images import choose_images
from yolov1_tf.export.tuning import job
from yolov1_tf.export.writers import tflite
from yolov1_tf.loading import load_detector
from yolov1_tf.models.joining import joined
from yolov1_tf.models.network import Network
from yolov1_tf.runs.folder import Run
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.losses.imitation import ImitationLoss

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("squares"), {"train": 30, "val": 24, "test": 6})


@pytest.fixture(scope="module")
def save_model():
    """Save the square finder, with changes to its spec."""
    model = square_finder().model

    def save(path="model.keras", **changes):
        Network(model, replace(SPEC, **changes)).save(Path(path))
        return Path(path)

    return save


def pictures(data, split):
    return sorted((data / "images" / split).iterdir())


def records(data, split):
    return read_split(open_catalogs(data), split).records


def seen(*paths):
    return Seen.of_files(paths).to_text()


def assert_one_xnnpack_partition(model, allowed=()):
    interpreter = Detector(model).backend.interpreter
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    operations = interpreter._get_ops_details()
    (partition,) = [operation for operation in operations if operation["op_name"] == "DELEGATE"]
    assert source["index"] in partition["inputs"]
    assert list(partition["outputs"]) == [result["index"]]
    assert not {"MUL", "QUANTIZE", "DEQUANTIZE"} & {operation["op_name"] for operation in operations} - {*allowed}
    assert {np.dtype(tensor["dtype"]).name for tensor in interpreter.get_tensor_details()} == {"int8", "int32"}
    assert source["quantization"] == (pytest.approx(1 / 255), -128)


@pytest.mark.parametrize("model", ["edge-n", "edge-s", "edge-m"])
def test_a_shipped_model_is_one_integer_xnnpack_partition(model):
    assert_one_xnnpack_partition(model)


def test_importing_convert_starts_no_framework():
    script = (
        "import sys; from yolov1_tf.models import framework; framework.keep_freed_memory = framework.start = None;"
        "from yolov1_tf.export.conversion import convert; print({'keras', 'tensorflow'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_a_shipped_model_converts_to_onnx_with_no_data():
    expected, actual = load_detector("edge-n:float", 0.05)(PHOTO), Detector(convert("edge-n", "onnx"), 0.05)(PHOTO)
    assert actual.backend == "onnxruntime-cpu"
    assert actual.class_id.tolist() == expected.class_id.tolist() != []
    np.testing.assert_allclose(actual.xyxy, expected.xyxy, atol=0.05)
    np.testing.assert_allclose(actual.confidence, expected.confidence, atol=1e-4)


def test_int8_keeps_the_accuracy_and_the_memory_and_checks_only_unseen_images(yolov1, data, save_model):
    memory = seen(*pictures(data, "train"), *pictures(data, "val")[:5])
    copy = shutil.copytree(data, "moved")
    status, out, err = yolov1("convert", save_model(seen=memory), "--int8", "--data", copy)
    assert (status, out) == (0, "model-int8.tflite\n")
    assert "Leaving out 5 " in err
    assert "the 19 labelled images that the model was not trained on" in err
    assert "goes from 100.0 to 100.0" in err
    assert_one_xnnpack_partition("model-int8.tflite", allowed=["QUANTIZE"])  # That one joins the branches' ranges.
    spec = ModelSpec.read(Path("model-int8.tflite"))
    assert (spec.seen, spec.conversion) == (memory, "int8")
    assert evaluate("model-int8.tflite", data).map == 1


def test_a_real_loss_over_the_limit_replaces_nothing_until_the_limit_is_raised(yolov1, data, save_model):
    """At a smaller size, a square fills only a part of a cell."""
    command = ("convert", save_model(), "--onnx", "--data", data, "--size", "48x64", "--out", "a.onnx")
    Path("a.onnx").write_text("precious")
    status, _, err = yolov1(*command)
    assert status == 1
    assert "loses more than 2 points" in err
    assert "goes from 100.0 to" in err
    assert sorted(path.name for path in Path().iterdir()) == ["a.onnx", "model.keras"]
    assert Path("a.onnx").read_text() == "precious"

    assert yolov1(*command, "--max-drop", 100).status == 0
    spec = Detector("a.onnx").spec
    assert (spec.input_hw, spec.grid_hw, spec.conversion) == ((64, 48), (4, 3), "onnx 48x64")


def blind_in(monkeypatch, images):
    """Make the converted file find nothing in the first few images of the check."""

    def detect(detector, records, detect=self_check._detect):
        blind = 0 if detector.backend.name == "keras" else images
        return [found[:0] if number < blind else found for number, found in enumerate(detect(detector, records))]

    monkeypatch.setattr(self_check, "_detect", detect)


def test_a_loss_that_may_be_chance_passes_with_a_warning(yolov1, save_model, monkeypatch):
    blind_in(monkeypatch, 1)
    few = write_squares(Path("few"), {"train": 1, "val": 8})
    status, _, err = yolov1("convert", save_model(), "--onnx", "--data", few)
    assert status == 0
    assert "cannot tell it from chance" in err


def test_without_labels_the_loss_is_judged_by_the_boxes(yolov1, data, save_model, monkeypatch):
    """18 of 162 boxes lose their partners. Less two deviations that is 5.9%, or about 3 points."""
    blind_in(monkeypatch, 6)
    command = ("convert", save_model(), "--onnx", "--data", shutil.copytree(data / "images/train", "photos"))
    assert "judging by its boxes. The raw outputs differ by 0.0%, and 144 of 162 boxes" in yolov1(*command).err
    assert not list(Path().glob("*.onnx"))
    status, _, err = yolov1(*command, "--max-drop", 3)
    assert status == 0
    assert "mAP was not measured" in err


def test_a_broken_conversion_replaces_nothing(yolov1, save_model, monkeypatch):
    def normalised_twice(model, fold=converter.fold):
        nodes = fold(model)
        nodes[0].weights[0] /= 255
        return nodes

    monkeypatch.setattr(converter, "fold", normalised_twice)
    Path("model.tflite").write_text("precious")
    status, _, err = yolov1("convert", save_model(), "--fp16", "--out", "model.tflite")
    assert status == 1
    assert "strays from" in err
    assert Path("model.tflite").read_text() == "precious"


def test_a_model_calibrated_on_black_images_is_refused_even_past_the_first_guard(data, save_model, monkeypatch):
    monkeypatch.setattr(converter, "calibration_inputs", lambda *_: [np.zeros((64, 64, 3), np.uint8)] * 2)
    with pytest.raises(InputError, match="strays from"):
        convert(save_model(), data=data)
    assert not list(Path().glob("*.tflite"))


@pytest.mark.parametrize(
    ("kind", "message"), [("none", "no images"), ("black", "blank"), ("same", "all alike"), ("empty", "finds nothing")]
)
def test_useless_calibration_images_are_refused(yolov1, save_model, kind, message):
    Path("photos").mkdir()
    for number in range(0 if kind == "none" else 5):
        random = np.random.default_rng(number * (kind != "same"))
        image = Image.new("RGB", (40, 40)) if kind == "black" else scene(random, objects=3 * (kind == "same"))[0]
        image.save(f"photos/{number}.png")
    status, _, err = yolov1("convert", save_model(), "--int8", "--data", "photos")
    assert status == 1
    assert message in err
    assert not list(Path().glob("*.tflite"))


def test_where_nothing_scores_well_the_best_boxes_are_compared_all_the_same(yolov1, save_model):
    Path("photos").mkdir()
    scene(np.random.default_rng(0), objects=0)[0].save("photos/empty.png")
    status, _, err = yolov1("convert", save_model(), "--onnx", "--data", "photos")
    assert status == 0
    assert "20 of 20 boxes agree" in err


def test_a_letterbox_s_bars_do_not_disguise_black_images():
    Path("photos").mkdir()
    for height in range(10, 40, 5):
        Image.new("RGB", (64, height)).save(f"photos/{height}.png")
    spec = replace(SPEC, resize="letterbox")
    with pytest.raises(InputError, match="blank"):
        calibration_inputs(choose_images(Path("a.keras"), spec, ["photos"], None, True), spec)


@pytest.mark.parametrize(
    ("split", "counts"), [(None, (24, 24, 6)), ("trainval", (24, 24, 6)), ("val", (10, 12, 2)), ("test", (5, 24, 1))]
)
def test_no_image_both_calibrates_and_checks(data, split, counts):
    images = choose_images(Path("a.keras"), SPEC, [data], split, True)
    assert (len(images.examples), len(images.validation), len(images.spare)) == counts
    assert {record.path.parent.name for record in images.validation} == {"val"}
    used = [*images.examples, *(record.path for record in images.check)]
    assert len(set(used)) == len(used)
    assert any(path.parent.name == "test" for path in used) == (split == "test")
    assert images.surely_unseen == (split in (None, "test"))


def test_data_that_the_model_never_saw_gives_labelled_images_even_without_a_validation_split(data):
    other = write_squares(Path("other"), {"train": 20}, seed=1)
    spec = replace(SPEC, seen=seen(*pictures(data, "train")))
    assert len(choose_images(Path("a.keras"), spec, [other], None, True).validation) == 4
    spec = replace(SPEC, seen=seen(*pictures(other.resolve(), "train")))
    assert not choose_images(Path("a.keras"), spec, [other], None, True).validation


def test_a_run_whose_data_has_moved_asks_for_it_and_still_knows_what_it_saw(yolov1, shapes):
    """This run is from before models carried that knowledge, so it lists its images by their old paths."""
    shutil.copytree(FIXTURES / "format-2", "run")
    for file in (Path("run/settings.yaml"), Path("run/split.json")):
        file.write_text(file.read_text().replace("SHAPES", Path("gone").resolve().as_posix()))
    assert "have moved. Give them with --data" in yolov1("convert", "run", "--int8").err
    spec = Detector(convert("run", "onnx", shapes, out="elsewhere/a.onnx")).spec
    assert Seen.from_text(spec.seen).recognises(records(shapes, "train")).all()
    assert not Seen.from_text(spec.seen).recognises(records(shapes, "val")).any()


def test_background_images_raise_the_threshold(data, save_model):
    """Dim squares score up to 0.8, and the labelled ones over 0.95. Only the background photos show dim ones."""
    Path("empty").mkdir()
    for number, level in enumerate(range(110, 126, 2)):
        pixels = np.array(scene(np.random.default_rng(number), objects=0)[0])
        pixels[:16, :16, 0] = level
        Image.fromarray(pixels).save(f"empty/{number}.png")
    empty = sorted(Path("empty").resolve().iterdir())
    highest = max(load_detector(save_model())(path).confidence[0] for path in empty)
    assert Detector(convert("model.keras", "onnx", data)).conf < highest

    run = Run(Path("run"))
    run.path.mkdir()
    run.save_settings(Settings(data=(str(data),), background=(str(empty[0].parent),)))
    split = {"train": pictures(data, "train"), "validation": pictures(data, "val") + empty}
    run.split_file.write_text(json.dumps(split, default=str))
    save_model(run.best)
    assert Detector(convert("run", "onnx")).conf > highest


def test_a_tiled_model_is_calibrated_and_checked_on_tiles(yolov1, save_model):
    """In a whole frame a square is a sixteenth of a cell, and nothing would be found."""
    large = write_squares(Path("large"), {"train": 5, "val": 3}, side=16, objects=12)
    spec = replace(SPEC, tile=64)
    inputs = calibration_inputs(choose_images(Path("a.keras"), spec, [large], None, True), spec)
    assert len(inputs) == 4 * (1 + 5 * 5)
    assert (inputs[0] >= 150).sum() >= 8 * 8  # The first holds an object at full size, or is the whole frame.
    status, _, err = yolov1("convert", save_model(tile=64), "--int8", "--data", large)
    assert status == 0, err
    converted = Detector("model-int8.tflite")
    assert converted.tile == 64
    assert len(converted(pictures(large, "val")[0])) >= 9


def test_a_kept_class_that_no_example_shows_keeps_its_high_scores(yolov1, data):
    """The kept head wants squares paler than any in the data, and the new head is never more than half sure."""
    kept, new = square_finder(), square_finder()
    for network, bias, gain in ((kept, -22, 16), (new, -10, 8)):
        kernel, biases = network.model.get_layer("output").get_weights()
        kernel[..., :3, 4], biases[4] = gain, bias
        network.model.get_layer("output").set_weights([kernel, biases])
    kept = Network(kept.model, replace(SPEC, class_names=("pink", "mint", "sky")))
    joined(kept, ["pink"], new).save(Path("joined.keras"))
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[16:32, 16:32] = 255, 150, 150
    (expected,) = load_detector("joined.keras", 0.3, classes=["pink"])(picture)
    (actual,) = Detector(convert("joined.keras", data=data, standalone=True), 0.3, classes=["pink"])(picture)
    assert actual.confidence == pytest.approx(expected.confidence, abs=0.03)
    assert expected.confidence > 0.9
    assert "labelled with 'pink'" in yolov1("convert", "joined.keras", "--int8", "--prune", 0.5, "--data", data).err


def test_another_size_keeps_the_scale_of_the_tiles(save_model):
    assert Detector(convert(save_model(tile=200), "onnx", size="96x64")).spec.tile == 300


def test_pruning_and_qat_reach_the_exported_file(yolov1, data, save_model, monkeypatch):
    jobs = []

    def tune(each):
        if each.ranges:  # Give QAT an error to repair that is well above the noise: every confidence is too high.
            each.nodes[-1].weights[1][4] += 0.2
        jobs.append(each)
        return job.tune(each)

    monkeypatch.setattr(converter, "tune", tune)
    monkeypatch.setattr(job, "QAT_RATE", 3e-3)  # The real rate needs hundreds of steps to show.
    model = save_model(seen=seen(PHOTO), class_names=SPEC.class_names[:2], hidden_classes=1)
    status, _, err = yolov1("convert", model, "--int8", "--data", data, "--qat", "--prune", 0.5, "--steps", 40)
    assert status == 0, err
    assert err.count("MB compressed") == 2
    tuned = Detector("model-int8-qat-pruned50.tflite")
    interpreter = tuned.backend.interpreter
    (largest,) = [tensor for tensor in interpreter.get_tensor_details() if list(tensor["shape"]) == [16, 16, 16, 3]]
    assert (interpreter.get_tensor(largest["index"]) == 0).mean() == pytest.approx(0.5, abs=0.02)

    pixels = [np.array(Image.open(path)) for path in pictures(data, "val")]
    qat = jobs[1]
    tflite.save(tflite.to_tflite(qat.nodes, "int8", qat.ranges, pixels), qat.spec, Path("before.tflite"))
    wanted = Network.load(model).model(as_images(pixels))
    before, after = (
        float(ImitationLoss(SPEC)(wanted, each.decoder.values(each.infer(pixels))))
        for each in (Detector("before.tflite"), tuned)
    )
    assert after < 0.7 * before

    memory = Seen.from_text(tuned.spec.seen)
    assert memory.recognises(records(data, "train")).sum() == 24  # The other six were kept for the check.
    assert not memory.recognises(records(data, "val")).any()
    assert set(memory.keys) > set(Seen.of_files([PHOTO]).keys)


def test_convert_says_what_is_missing(yolov1):
    assert "no run under runs/" in yolov1("convert", "--int8").err
    assert "Give them with --data" in yolov1("convert", "edge-s", "--int8").err
    assert "ends in .tflite" in yolov1("convert", "edge-s", "--fp32", "--out", "a.onnx").err
    for wrong in ([], ["--fp16", "--qat"], ["--onnx", "--standalone"], ["--int8", "--max-drop=nan"], ["--size=9"]):
        assert yolov1("convert", "edge-s", *wrong).status == 2
