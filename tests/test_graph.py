"""The folded graph, its table of operations, and the arithmetic of int8."""

import re
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from keras import layers
from squares import SPEC, scene, square_finder

from yolov1_edge import InputError
from yolov1_edge.backends import find_model
from yolov1_tf.export.graph import operations
from yolov1_tf.export.graph.activations import ACTIVATIONS
from yolov1_tf.export.graph.folding import fold
from yolov1_tf.export.graph.table import node_types
from yolov1_tf.export.int8.output_ranges import spread_outputs
from yolov1_tf.export.int8.quantizing import quantize
from yolov1_tf.export.int8.ranges import choose_range, measure
from yolov1_tf.export.int8.rounding import with_corrected_bias
from yolov1_tf.export.writers import onnx as onnx_writer
from yolov1_tf.export.writers import tflite
from yolov1_tf.models.locally_connected import LocallyConnected
from yolov1_tf.models.network import LAYER_TYPES


@pytest.fixture(scope="module")
def every_operation():
    """A random network, its folded graph, some inputs, and what Keras makes of the first."""
    images = keras.Input((13, 18, 3))
    x = layers.Conv2D(4, 3, 2, use_bias=False)(layers.ZeroPadding2D(((1, 2), (0, 1)))(images))
    x = fine = layers.ReLU(6.0)(layers.BatchNormalization()(x))
    x = layers.ReLU()(layers.DepthwiseConv2D(3, 2, "same")(x))
    x = layers.Cropping2D(((1, 0), (0, 1)))(layers.UpSampling2D(interpolation="bilinear")(x))
    x = layers.Concatenate()([layers.Add()([x, fine, fine]), layers.Conv2D(2, 1)(fine)])
    x = layers.LeakyReLU(0.1)(LocallyConnected(3, 3, 2)(layers.MaxPooling2D(2, 2, "same")(x)))
    model = keras.Model(images, layers.Reshape((2, 3, 4))(layers.Dense(24)(layers.Dropout(0.5)(layers.Flatten()(x)))))
    random = np.random.default_rng(0)
    for weight in model.weights:
        weight.assign(
            random.uniform(0.02, 0.1, weight.shape) if "variance" in weight.name else random.normal(0, 1, weight.shape)
        )
    pixels = random.integers(0, 256, (16, 13, 18, 3), np.uint8)
    return model, fold(model), pixels, model(pixels[:2] / np.float32(255)).numpy()[:1]


def run_tflite(content, images):
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.set_tensor(source["index"], images)
    interpreter.invoke()
    scale, zero_point = result["quantization"]
    return (interpreter.get_tensor(result["index"]).astype(np.float32) - zero_point) * (scale or 1)


def test_the_sample_network_covers_both_tables_and_they_cover_what_a_model_file_may_hold(every_operation):
    model, nodes, _, _ = every_operation
    kinds = {type(layer).__name__ for layer in model.layers}
    assert kinds >= node_types().keys()
    assert {node.activation for node in nodes} == ACTIVATIONS.keys()
    assert LAYER_TYPES - kinds == {"GlobalAveragePooling2D"}  # Only a classifier has one.


def test_onnx_agrees_with_keras(every_operation):
    _, nodes, pixels, expected = every_operation
    onnx_writer.save(onnx_writer.to_onnx(nodes), SPEC, Path("a.onnx"))
    model = onnx.load("a.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [entry.version for entry in model.opset_import] == [13]
    (actual,) = onnxruntime.InferenceSession("a.onnx").run(["grid"], {"images": pixels[:1] / np.float32(255)})
    np.testing.assert_allclose(actual, expected, atol=1e-4 * expected.std())


def test_float_tflite_agrees_with_keras(every_operation):
    _, nodes, pixels, expected = every_operation
    actual = run_tflite(tflite.to_tflite(nodes, "fp32", {}, []), pixels[:1] / np.float32(255))
    np.testing.assert_allclose(actual, expected, atol=1e-4 * expected.std())


def test_int8_tflite_is_close_to_keras(every_operation):
    _, nodes, pixels, expected = every_operation
    content = tflite.to_tflite(nodes, "int8", measure(nodes, pixels[:1]).ranges, pixels)
    actual = run_tflite(content, (pixels[:1] ^ 128).view(np.int8))
    np.testing.assert_allclose(actual, expected, atol=0.1 * expected.std())


def test_the_architecture_page_s_new_operation_is_one_file(monkeypatch, request):
    section = (
        (Path(__file__).resolve().parents[1] / "docs/architecture.md").read_text("utf-8").split("graph operation")[1]
    )
    Path("maximum.py").write_text(re.findall(r"```py\n(.*?)```", section, re.DOTALL)[0])
    monkeypatch.setattr(operations, "__path__", [*operations.__path__, str(Path.cwd())])
    node_types.cache_clear()
    request.addfinalizer(node_types.cache_clear)

    keras.utils.set_random_seed(0)
    images = keras.Input((4, 4, 3))
    model = keras.Model(images, layers.Maximum()([layers.Conv2D(2, 1)(images), layers.Conv2D(2, 1)(images)]))
    pixels = np.random.default_rng(0).integers(0, 256, (1, 4, 4, 3), np.uint8)
    nodes, expected = fold(model), model(pixels / np.float32(255)).numpy()
    content = tflite.to_tflite(nodes, "int8", measure(nodes, pixels).ranges, pixels)
    np.testing.assert_allclose(run_tflite(content, (pixels ^ 128).view(np.int8)), expected, atol=0.03)
    session = onnxruntime.InferenceSession(onnx_writer.to_onnx(nodes))
    np.testing.assert_allclose(session.run(None, {"images": pixels / np.float32(255)})[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (lambda x: layers.Conv2D(2, 1, activation="sigmoid")(x), "its activation is sigmoid"),
        (lambda x: layers.Conv2D(2, 2, dilation_rate=2)(x), r"its dilation_rate is \(2, 2\)"),
        (lambda x: layers.ReLU(3.0)(x), "neither a plain ReLU nor a ReLU6"),
        (lambda x: layers.ReLU(negative_slope=0.1)(x), "neither a plain ReLU nor a ReLU6"),
        (lambda x: layers.Add()([x, layers.ReLU()(x)]), "does not directly follow"),
        (lambda x: layers.UpSampling2D()(x), "its interpolation is nearest"),
        (lambda x: layers.Concatenate(axis=1)([x, x]), "its axis is 1"),
        (lambda x: layers.AveragePooling2D(2)(x), "no operation for its kind"),
    ],
)
def test_what_no_writer_can_do_is_refused_and_never_left_out(layer, reason):
    images = keras.Input((4, 4, 3))
    with pytest.raises(InputError, match=reason):
        fold(keras.Model(images, layer(layers.Conv2D(2, 1)(images))))


def test_an_operation_too_new_for_a_jetson_is_refused(monkeypatch):
    content = find_model("edge-s").read_bytes()
    tflite.check_versions(content)
    monkeypatch.setitem(node_types()["Conv2D"].tflite_versions, "CONV_2D", 2)
    with pytest.raises(InputError, match="CONV_2D version 3"):
        tflite.check_versions(content)


def test_a_range_clips_rare_peaks_but_only_so_far():
    common = [[-1.0] * 20, [8.0] * 20]
    assert choose_range(np.hstack([common, [[-1], [10]]])) == (0, 8)
    assert choose_range(np.hstack([common, [[10], [20]]])) == pytest.approx((-7, 14))


def test_bias_correction_by_hand():
    # The step is 1/127, so 0.3 is stored as 38/127, and an input of 10 loses 10 × (0.3 - 38/127).
    weights = [np.array([[1.0], [0.3]], np.float32), np.zeros(1, np.float32)]
    node = node_types()["Dense"]("dense", ["images"], {}, (2,), (1,), weights, "relu")
    corrected = with_corrected_bias(node, np.array([2, 10], np.float32))
    assert corrected.weights[1] == pytest.approx(10 * (0.3 - 38 / 127), abs=1e-6)


@pytest.mark.parametrize("culprit", ["means", "output"])
def test_the_layer_report_names_the_layer_that_rounding_hurts(culprit):
    """One huge weight, on an input that is always zero, leaves the float output alone and coarsens the int8 steps."""
    random = np.random.default_rng(0)
    pixels = [np.array(scene(random)[0]) for _ in range(8)]
    for each in pixels:
        each[::16, ::16] = 0
    nodes = {node.name: node for node in fold(square_finder().model)}
    nodes["around"].weights[1][-1] = -100
    kernel, bias = nodes[culprit].weights
    kernel[0, 0, -1, :] = 100 * np.abs(kernel).max(axis=(0, 1, 2))
    nodes[culprit] = replace(nodes[culprit], weights=[kernel, bias])
    errors = quantize(list(nodes.values()), SPEC, pixels).spec.layer_errors
    assert errors[0] == (culprit, pytest.approx(1, abs=0.15))
    assert sum(share for _, share in errors) == pytest.approx(1, abs=0.01)


def test_a_constant_channel_keeps_its_value_and_does_not_coarsen_the_others():
    outputs = np.random.default_rng(0).uniform(-1, 1, (4, 4, 4, SPEC.channels)).astype(np.float32)
    outputs[..., -1] = -30
    last = fold(square_finder().model)[-1]
    last.weights[0][..., -1], last.weights[1][-1] = 0, -30
    spread, spec = spread_outputs(last, SPEC, outputs)
    assert spec.output_scale[-2] == pytest.approx(2 * 1.1 / 6, rel=0.05)  # A span of 2, and a twentieth on each side.
    assert (spread.weights[1][-1], spec.output_offset[-1]) == (pytest.approx(0, abs=1e-6), -30)
