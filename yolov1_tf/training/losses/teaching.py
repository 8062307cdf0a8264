"""Distillation: a stronger model tells the network, cell by cell, which classes look alike."""

from __future__ import annotations

from keras import ops

from yolov1_edge.errors import InputError
from yolov1_edge.spec import ModelSpec
from yolov1_tf.models.network import Network
from yolov1_tf.training.inputs.batches import Batch
from yolov1_tf.training.learners.learner import Task
from yolov1_tf.training.losses.grid import GridLoss, Tensor

TEMPERATURE = 2.0
WEIGHT = 1.0


def check_teacher(teacher: ModelSpec, pupil: ModelSpec) -> None:
    unknown = [name for name in pupil.class_names if name not in teacher.class_names]
    if unknown:
        raise InputError(f"The teacher does not know '{unknown[0]}'. Train the teacher on this data first.")
    if {teacher.coding, pupil.coding} != {"logit"} or teacher.resize != pupil.resize:
        raise InputError(f"Teacher and pupil must both use the edge recipe, and both --resize {teacher.resize}.")


def taught(task: Task, teacher: Network, pupil: ModelSpec) -> Task:
    """Return `task` with one more loss term. The two may differ in input size and grid."""
    order = [teacher.spec.class_names.index(name) for name in pupil.class_names]
    read_teacher, read_pupil = GridLoss(teacher.spec).predictions, GridLoss(pupil).predictions

    def prepare(batch: Batch, done: Tensor) -> tuple[Tensor, Tensor]:
        images, objects = task.prepare(batch, done)
        lesson = read_teacher(teacher.model(ops.image.resize(images, teacher.spec.input_hw), training=False))
        classes = ops.exp(ops.log_softmax(ops.take(lesson.classes, order, axis=-1) / TEMPERATURE))
        # Weighted by confidence, so the background teaches nothing and resampling to another grid is sound.
        scores = ops.sum(ops.sigmoid(lesson.confidence)[..., None] * classes, axis=2)
        scores = ops.image.resize(ops.reshape(scores, (-1, *teacher.spec.grid_hw, len(order))), pupil.grid_hw)
        return images, (objects, ops.reshape(scores, (-1, pupil.grid_hw[0] * pupil.grid_hw[1], 1, len(order))))

    def terms(targets: Tensor, output: Tensor) -> dict[str, Tensor]:
        objects, scores = targets
        wanted = ops.log(scores / (ops.sum(scores, axis=-1, keepdims=True) + 1e-12) + 1e-12)
        divergence = scores * (wanted - ops.log_softmax(read_pupil(output).classes / TEMPERATURE))
        return {**task.terms(objects, output), "teacher": WEIGHT * TEMPERATURE**2 * ops.sum(divergence, axis=(1, 2, 3))}

    return task._replace(prepare=prepare, terms=terms)
