import json
import socket
from pathlib import Path

import pytest
from training_runs import SMALL, finish, launch, metrics

from yolov1_tf.device.processor import this_processor
from yolov1_tf.models.network import load_model
from yolov1_tf.runs.checkpoint import load_state
from yolov1_tf.train import train


def test_jax_trains_the_same_without_tensorflow(shapes, uninterrupted):
    assert "(jax, float32)" in finish(launch(shapes, "run", "sys.modules['tensorflow'] = None", KERAS_BACKEND="jax"))
    assert metrics("run", "loss") == pytest.approx(metrics(uninterrupted, "loss"), rel=0.02)


SPLIT_CPU = """
from yolov1_tf.models import framework
framework.start()
import tensorflow as tf
halves = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
"""
# Once in the run, the last replica's gradients overflow and the others' do not.
ONE_OVERFLOWS = """
from yolov1_tf.models import framework
framework.start()
import keras, tensorflow as tf
scale_loss = keras.optimizers.LossScaleOptimizer.scale_loss
def overflowing(self, loss):
    is_last = tf.distribute.get_replica_context().replica_id_in_sync_group == 1
    return scale_loss(self, loss) * tf.where(is_last & (tf.convert_to_tensor(self.dynamic_scale) == 4.0), 1e30, 1.0)
keras.optimizers.LossScaleOptimizer.scale_loss = overflowing
keras.optimizers.LossScaleOptimizer.__init__.__defaults__ = (4.0, 2000, None)
"""
FLOAT16 = {**SMALL, "precision": "float16"}


def workers(shapes, prelude="", options=SMALL):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
    return [launch(shapes, f"run{index}", prelude, options, TF_CONFIG=config) for index, config in enumerate(configs)]


def test_two_devices_train_the_same_as_one(shapes, uninterrupted):
    assert "2 × CPU" in finish(launch(shapes, "run", SPLIT_CPU, CUDA_VISIBLE_DEVICES=""))
    assert metrics("run", "loss") == pytest.approx(metrics(uninterrupted, "loss"), rel=0.02)


def test_two_workers_train_the_same_as_one_and_only_the_chief_writes(shapes, uninterrupted):
    finish(*workers(shapes))
    assert metrics("run0", "loss") == pytest.approx(metrics(uninterrupted, "loss"), rel=0.02)
    assert not Path("run1").exists()


@pytest.mark.parametrize("replicas", [pytest.param("devices", marks=pytest.mark.slow), "workers"])
def test_an_overflow_on_one_replica_makes_all_skip_that_step(shapes, uninterrupted, replicas):
    if replicas == "devices":
        finish(launch(shapes, "run0", SPLIT_CPU + ONE_OVERFLOWS, FLOAT16, CUDA_VISIBLE_DEVICES=""))
    else:
        finish(*workers(shapes, ONE_OVERFLOWS, FLOAT16))
    assert metrics("run0", "loss") == pytest.approx(metrics(uninterrupted, "loss"), rel=0.1)
    scalars = [value.item() for value in load_state(Path("run0/state.npz"))[1] if value.shape == ()]
    assert 2.0 in scalars  # The loss's scale, halved once.
    assert {layer.compute_dtype for layer in load_model(Path("run0/best.keras")).layers} == {"float32"}


def test_bfloat16_follows_float32(shapes, uninterrupted):
    if "avx512_bf16" not in this_processor().features:
        pytest.skip("needs a processor with bfloat16 instructions")
    train("run", data=shapes, **{**SMALL, "precision": "bfloat16"})
    assert metrics("run", "loss") == pytest.approx(metrics(uninterrupted, "loss"), rel=0.05)
