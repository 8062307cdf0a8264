"""A recipe is a loss, an augmentation, an optimizer and a schedule. Either recipe trains any model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable, Sequence

import keras

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.network import Network
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.inputs.augmentation import Augmentation
from yolov1_tf.training.learners.optimizers import DarknetSGD, ScaledAdam
from yolov1_tf.training.losses.edge import EdgeLoss
from yolov1_tf.training.losses.grid import GridLoss
from yolov1_tf.training.losses.paper import PaperLoss

PAPER_EPOCHS = 135


@dataclass(frozen=True)
class Recipe:
    coding: str
    loss: Callable[[ModelSpec, Settings, Sequence[int]], GridLoss]  # The last is each class's object count.
    augmentation: Augmentation
    optimizer: Callable[[Network], keras.optimizers.Optimizer]
    # Maps the share of the run that is done, and its length in epochs if known, to a share of the peak rate.
    schedule: Callable[[float, float | None], float]
    learning_rate: float
    batch_size: int
    epochs: int
    min_updates: int  # A small data set gets more epochs by default, to reach this.
    averaging: float  # The decay of the weights' moving average; 0 keeps the latest weights.


def cosine_schedule(progress: float, epochs: float | None = None) -> float:
    warm_up = min(1.0, 0.02 + progress / 0.04)
    return warm_up * (0.02 + 0.98 * (1 + math.cos(math.pi * progress)) / 2)


def paper_schedule(progress: float, epochs: float | None = None) -> float:
    """Rise from a tenth over 5 epochs, hold until 75, then a tenth for 30 and a hundredth for the rest.

    A run shorter than the paper's scales every stage; a longer one extends the last.
    """
    epoch = progress * max(epochs or 0, PAPER_EPOCHS)
    if epoch < 75:
        return min(1.0, 0.1 + 0.9 * epoch / 5)
    return 0.1 if epoch < 105 else 0.01


RECIPES = {
    "edge": Recipe(
        coding="logit",
        loss=lambda spec, settings, counts: EdgeLoss(spec, counts),
        augmentation=Augmentation(
            zoom=(0.65, 1.6), stretch=1.3, shift=0.05, roam=True, flip=True, exposure=1.4, saturation=1.5, unwarped=0.15
        ),
        optimizer=ScaledAdam,
        schedule=cosine_schedule,
        learning_rate=2e-3,
        batch_size=8,
        epochs=60,
        min_updates=1000,
        averaging=0.998,
    ),
    "paper": Recipe(
        coding="linear",
        loss=lambda spec, settings, counts: PaperLoss(spec, settings.rescore, settings.assignment),
        augmentation=Augmentation(zoom=(0.8, 1.2), shift=0.2, flip=True, exposure=1.5, saturation=1.5),
        optimizer=DarknetSGD,
        schedule=paper_schedule,
        learning_rate=1e-2,
        batch_size=64,
        epochs=PAPER_EPOCHS,
        min_updates=0,
        averaging=0.0,
    ),
}
