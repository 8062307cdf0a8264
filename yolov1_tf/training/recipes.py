"""A recipe is a loss, an augmentation, an optimizer and a schedule. Either recipe trains any model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Sequence

from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.presets import preset_of
from yolov1_tf.runs.settings import Settings
from yolov1_tf.training.inputs.augmentation import Augmentation
from yolov1_tf.training.losses.edge import EdgeLoss
from yolov1_tf.training.losses.grid import GridLoss
from yolov1_tf.training.losses.paper import PaperLoss
from yolov1_tf.training.plan import PAPER_EPOCHS, Schedule, paper_schedule, restarting_cosine_schedule


@dataclass(frozen=True)
class Recipe:
    name: str
    coding: str
    loss: Callable[[ModelSpec, Settings, Sequence[int]], GridLoss]  # The last is each class's object count.
    augmentation: Augmentation
    optimizer: str  # A key of OPTIMIZERS.
    schedule: Schedule
    learning_rate: float
    batch_size: int
    epochs: int
    min_updates: int  # A small data set gets more epochs by default, to reach this.
    averaging: float  # The decay of the weights' moving average; 0 keeps the latest weights.


RECIPES = {
    "edge": Recipe(
        name="edge",
        coding="logit",
        loss=lambda spec, settings, counts: EdgeLoss(spec, counts),
        augmentation=Augmentation(
            zoom=(0.65, 1.6), stretch=1.3, shift=0.05, roam=True, flip=True, exposure=1.4, saturation=1.5, unwarped=0.15
        ),
        optimizer="adam",
        schedule=restarting_cosine_schedule,
        learning_rate=2e-3,
        batch_size=8,
        epochs=60,
        min_updates=1000,
        averaging=0.998,
    ),
    "paper": Recipe(
        name="paper",
        coding="linear",
        loss=lambda spec, settings, counts: PaperLoss(spec, settings.rescore, settings.assignment),
        augmentation=Augmentation(zoom=(0.8, 1.2), shift=0.2, flip=True, exposure=1.5, saturation=1.5),
        optimizer="sgd",
        schedule=paper_schedule,
        learning_rate=1e-2,
        batch_size=64,
        epochs=PAPER_EPOCHS,
        min_updates=0,
        averaging=0.0,
    ),
}


def recipe_for(settings: Settings, spec: ModelSpec) -> Recipe:
    return RECIPES[settings.recipe or preset_of(spec.architecture).recipe]
