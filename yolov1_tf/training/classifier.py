"""Pretraining the paper's first 20 convolutions as an image classifier."""

from __future__ import annotations

import math
from dataclasses import replace

import keras
import numpy as np
from keras import ops

from yolov1_edge.parallel import batched, ordered_map
from yolov1_edge.preprocessing import preprocess
from yolov1_edge.spec import ModelSpec
from yolov1_tf.datasets.seen import NOTHING_SEEN
from yolov1_tf.models.network import OUTPUT_LAYER, KerasBackend, Network
from yolov1_tf.models.presets import CLASSIFIER, backbone
from yolov1_tf.runs.folder import Run
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.inputs.augmentation import Augmentation
from yolov1_tf.training.inputs.batches import Objects
from yolov1_tf.training.job import Job
from yolov1_tf.training.loop import Validation
from yolov1_tf.training.losses.grid import GridLoss, Tensor
from yolov1_tf.training.plan import restarting_cosine_schedule
from yolov1_tf.training.recipes import RECIPES
from yolov1_tf.training.trainer import fit, resumed_network


class CrossEntropy(GridLoss):
    """The loss on an image's class, which is that of its one object."""

    def terms(self, objects: Tensor, output: Tensor) -> dict[str, Tensor]:
        labels = ops.cast(Objects.of(objects).class_id[:, 0], "int32")
        return {"class": ops.sparse_categorical_crossentropy(labels, output, from_logits=True)}


PRETRAINING = replace(
    RECIPES["paper"],
    loss=lambda spec, settings, counts: CrossEntropy(spec),
    augmentation=Augmentation(zoom=(1.0, 1.8), stretch=1.33, roam=True, flip=True, exposure=1.3, saturation=1.3),
    schedule=restarting_cosine_schedule,
    learning_rate=0.04,
    epochs=90,
)


def run_job(job: Job) -> Run:
    if job.saved_model:
        network = resumed_network(job, job.saved_model)
    else:
        network = _starting_classifier(job.settings, job.data.class_names)
    job = replace(job, seen=NOTHING_SEEN)  # ImageNet has more images than a model can remember, and none has boxes.
    with job.claimed_run() as run:
        fit(network, PRETRAINING, job, run, _validation(network, job))
    return run


def _starting_classifier(settings: Settings, class_names: tuple[str, ...]) -> Network:
    """Return a network that gives one logit a class."""
    keras.utils.set_random_seed(settings.seed)
    spec = ModelSpec(CLASSIFIER, class_names, settings.input_hw or (224, 224), (1, 1), 1)
    images = keras.Input((*spec.input_hw, 3), name="images")
    (features,) = backbone("darknet", body="extractor", batch_norm=settings.batch_norm is not False).build(images)
    pooled = keras.layers.GlobalAveragePooling2D(name="average")(features)
    logits = keras.layers.Dense(len(class_names), name=OUTPUT_LAYER)(pooled)
    return Network(keras.Model(images, logits, name=CLASSIFIER), spec)


def _validation(network: Network, job: Job) -> Validation:
    backend, class_names = KerasBackend(network), network.spec.class_names
    records = [record for record in job.validation.records if record.names[0] in class_names]
    labels = np.array([class_names.index(record.names[0]) for record in records])

    def scores() -> dict[str, float]:
        inputs = ordered_map(lambda record: preprocess(record.path, network.spec)[0], records)
        logits = np.concatenate([backend.run(batch) for batch in batched(inputs, backend.batch_size)])
        return {f"val_top{count}": top_k_accuracy(logits, labels, count) for count in (1, 5)}

    return Validation(scores, noise=0.5 / math.sqrt(len(records))) if records else Validation(dict)


def top_k_accuracy(logits: np.ndarray, labels: np.ndarray, count: int) -> float:
    return float((np.argsort(-logits, axis=1, kind="stable")[:, :count] == labels[:, None]).any(axis=1).mean())
