"""Pretraining the paper's first 20 convolutions as an image classifier."""

from __future__ import annotations

from dataclasses import replace

import keras
import numpy as np
from keras import ops

from yolov1_edge.parallel import batched, ordered_map
from yolov1_edge.preprocessing import preprocess
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.record import Dataset
from yolov1_tf.models.darknet import layers as darknet
from yolov1_tf.models.network import CLASSIFIER, KerasBackend, Network
from yolov1_tf.runs.folder import Run
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.inputs.augmentation import Augmentation
from yolov1_tf.training.losses.grid import GridLoss, Tensor
from yolov1_tf.training.recipes import RECIPES, cosine_schedule
from yolov1_tf.training.trainer import fit


class CrossEntropy(GridLoss):
    """The loss on an image's class, which is that of its one object."""

    def terms(self, objects: Tensor, output: Tensor) -> dict[str, Tensor]:
        return {"class": ops.sparse_categorical_crossentropy(ops.cast(objects[:, 0, 4], "int32"), output, True)}


PRETRAINING = replace(
    RECIPES["paper"],
    loss=lambda spec, settings, counts: CrossEntropy(spec),
    augmentation=Augmentation(zoom=(1.0, 1.8), stretch=1.33, roam=True, flip=True, exposure=1.3, saturation=1.3),
    schedule=cosine_schedule,
    learning_rate=0.04,
    epochs=90,
)


def starting_classifier(settings: Settings, class_names: tuple[str, ...]) -> Network:
    keras.utils.set_random_seed(settings.seed)
    spec = ModelSpec(CLASSIFIER, class_names, settings.input_hw or (224, 224), (1, 1), 1)
    body = darknet.without_batch_norm(darknet.EXTRACTOR) if settings.batch_norm is False else darknet.EXTRACTOR
    return Network(darknet.classifier_model(body, spec), spec)


def train_classifier(
    network: Network, data: Dataset, validation: Dataset, settings: Settings, run: Run, started: float
) -> None:
    backend = KerasBackend(network)
    labels = np.array([network.spec.class_names.index(record.names[0]) for record in validation.records])

    def validate() -> dict[str, float]:
        inputs = ordered_map(lambda record: preprocess(record.path, network.spec)[0], validation.records)
        logits = np.concatenate([backend.run(batch) for batch in batched(inputs, backend.batch_size)])
        return {f"val_top{count}": top_k_accuracy(logits, labels, count) for count in (1, 5)}

    fit(network, PRETRAINING, data, validate if validation.records else dict, settings, run, started)


def top_k_accuracy(logits: np.ndarray, labels: np.ndarray, count: int) -> float:
    return float((np.argsort(-logits, axis=1, kind="stable")[:, :count] == labels[:, None]).any(axis=1).mean())
