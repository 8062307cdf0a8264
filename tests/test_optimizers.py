import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from yolov1_edge import InputError, ModelSpec
from yolov1_tf.models.network import Network
from yolov1_tf.runs.checkpoint import Progress
from yolov1_tf.training.learners.cpu_layers import STAND_INS
from yolov1_tf.training.learners.optimizers import DarknetSGD, Muon, ScaledAdam, orthogonalised
from yolov1_tf.training.plan import Plan, paper_schedule, restarting_cosine_schedule


@pytest.fixture
def network():
    """A layer with folded batch norm, a plain one, and the output."""
    images = keras.Input((16, 16, 3))
    x = layers.Conv2D(2, 1, name="folded")(images)
    x = layers.Conv2D(2, 1, use_bias=False, name="plain")(x)
    model = keras.Model(images, layers.Conv2D(6, 1, name="output")(x))
    model.get_layer("folded").set_weights([np.tile([2.0, 0.02], (1, 1, 3, 1)), np.zeros(2)])
    model.get_layer("plain").set_weights([np.full((1, 1, 2, 2), 4.0)])
    return Network(model, ModelSpec("edge-s", ("a",), (16, 16), (1, 1), 1, stride=16))


def first_steps(optimizer, network, gradient_of=np.ones):
    """How far one update at rate 0.1 moves each weight."""
    weights, before = network.model.trainable_variables, network.model.get_weights()
    optimizer.learning_rate = 0.1
    optimizer.apply([keras.ops.array(gradient_of(weight.shape), "float32") for weight in weights], weights)
    return [np.squeeze(old - new) for old, new in zip(before, network.model.get_weights())]


def test_scaled_adams_first_step_by_hand(network):
    # Adam's own first step is the rate, whatever the gradient's size.
    folded, folded_bias, plain, output, output_bias = first_steps(ScaledAdam(network), network)
    np.testing.assert_allclose(folded, [[0.1 * 1.5 * 2, 0.1 * 1.5 * 0.02]] * 3, rtol=1e-4)
    np.testing.assert_allclose(folded_bias, 0.1 * 0.2, rtol=1e-4)
    np.testing.assert_allclose(plain, 0.1 + 0.1 * 0.05 * 4, rtol=1e-4)
    np.testing.assert_allclose([*output, output_bias], [[0.1, 0.1, 0.02, 0.02, 0.1, 0.1]] * 3, rtol=1e-4)


def test_muon_moves_a_kernel_as_far_in_a_weak_direction_as_in_a_strong_one(network):
    def gradient_of(shape):
        return np.diag([30.0, 1.0]).reshape(shape) if shape == (1, 1, 2, 2) else np.ones(shape)

    plain = first_steps(Muon(network), network, gradient_of)[2]
    np.testing.assert_allclose(plain, np.eye(2) * 0.1 * Muon.RELATIVE_RATE * 4 * np.sqrt(2), rtol=0.35)


@pytest.mark.parametrize("shape", [(5, 20), (20, 5)])
def test_orthogonalising_agrees_with_the_singular_value_decomposition(shape):
    matrix = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(left.T @ np.asarray(orthogonalised(matrix)) @ right.T, np.eye(5), rtol=0.35, atol=1e-4)


def test_darknets_update_by_hand(network):
    kernel, optimizer = keras.Variable([2.0], name="kernel"), DarknetSGD(network)
    optimizer.learning_rate = 0.1
    for gradient in (2.0, 0.0):
        optimizer.apply([keras.ops.array([gradient])], [kernel])
    first = 0.1 * (2 / 2 + 5e-4 * 2)
    assert kernel.numpy()[0] == pytest.approx(2 - first - (0.9 * first + 0.1 * 5e-4 * (2 - first)))


@pytest.mark.parametrize(
    "plain",
    [
        lambda: layers.DepthwiseConv2D(5, padding="same", activation="relu6"),
        lambda: layers.DepthwiseConv2D(3, strides=2, use_bias=False),
        lambda: layers.BatchNormalization(momentum=0.5),
    ],
)
def test_the_quick_layers_give_keras_own_outputs_gradients_and_statistics(plain):
    images = tf.constant(np.random.default_rng(0).normal(1, 2, (2, 7, 9, 4)), tf.float32)
    ours, theirs = STAND_INS[type(plain())].from_config(plain().get_config()), plain()
    ours.build(images.shape), theirs.build(images.shape)
    ours.set_weights(theirs.get_weights())

    def everything(layer):
        with tf.GradientTape() as tape:
            tape.watch(images)
            outputs = layer(images, training=True)
            loss = tf.reduce_sum(tf.sin(outputs))
        return outputs, *tape.gradient(loss, [images, *layer.trainable_variables]), *layer.get_weights()

    for quick, expected in zip(everything(ours), everything(theirs)):
        np.testing.assert_allclose(quick, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("epoch", "epochs", "rate"),
    [
        (0, 135, 1e-3),
        (6, 135, 1e-2),
        (74, 135, 1e-2),
        (76, 135, 1e-3),
        (106, 135, 1e-4),
        (76, 156, 1e-3),
        (106, 156, 1e-4),
        (14, 27, 1e-2),
        (16, 27, 1e-3),
        (22, 27, 1e-4),
    ],
)
def test_the_papers_schedule(epoch, epochs, rate):
    assert 1e-2 * paper_schedule(Progress(done=epoch / epochs), epochs) == pytest.approx(rate)


def test_an_extended_run_gets_a_cosine_of_its_own():
    progress = Progress(done=1.0, finished=True, limits=[30, None])
    plan = Plan(100, 40, None, 1.0, restarting_cosine_schedule)
    plan.adopt(progress, epoch=30)
    assert (progress.done, progress.finished) == (0.75, False)
    progress.done = 0.875  # Halfway through the extra quarter, whose peak is √¼.
    assert plan.learning_rate(progress) == pytest.approx(0.5 * 0.51)


def test_a_limit_that_the_run_is_already_past_is_refused():
    with pytest.raises(InputError, match=r"already trained for 30.0 epochs in 10.0 minutes"):
        Plan(100, None, 300, 1.0, paper_schedule).adopt(Progress(seconds=600, limits=[30, None]), epoch=30)
