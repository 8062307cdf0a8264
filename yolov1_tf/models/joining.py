"""Joining two detectors that have the same backbone into one network that gives the boxes of both."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import NamedTuple, Sequence

import keras
import numpy as np

from yolov1_edge.layout import CellParts
from yolov1_tf.models.heads.output import output_grid
from yolov1_tf.models.network import OUTPUT_LAYER, Network
from yolov1_tf.models.reshaping import features_layer, inputs_of, producer, replay

NEVER = -30.0  # The logit of a class that a box does not predict.


class Rivals(NamedTuple):
    """Hidden classes for the new boxes, whose logits come from the first features of the kept head."""

    kernel: np.ndarray  # (features, rivals)
    bias: np.ndarray  # (rivals,), over the mean logit of the new classes.


def joined(
    kept: Network, kept_names: Sequence[str], new: Network, rivals: Rivals | None = None, confidence_shift: float = 0.0
) -> Network:
    """Return a network that finds `kept_names` exactly as `kept` does, and its other classes as `new` does.

    Both have the same layers and input size, and the same weights in the layers that are frozen in `new`.
    The backbone runs once, and then each network's head. Each keeps its own boxes in every cell.
    `confidence_shift` is added to the confidence logit of the new boxes.
    """
    images = keras.Input((*new.spec.input_hw, 3), name="images")
    of_new = replay(new.model, images, with_weights=True)
    shared = {name: of_new[name] for name in _frozen_start(new.model)}
    of_kept = replay(kept.model, images, with_weights=True, known=shared, prefix=f"kept{kept.spec.boxes_per_cell}_")
    heads = [of_kept[features_layer(kept.model).name], of_new[features_layer(new.model).name]]

    # The classes that are not kept stay in the softmax, or a cat would become whichever kept class is nearest.
    class_names = (*new.spec.class_names, *kept_names)
    hidden = itertools.count(len(class_names))
    old_names = [*kept.spec.class_names, *[None] * kept.spec.hidden_classes]
    kept_slots = [class_names.index(name) if name in kept_names else next(hidden) for name in old_names]
    spec = replace(
        new.spec,
        class_names=class_names,
        hidden_classes=max(next(hidden) - len(class_names), len(rivals.bias) if rivals else 0),
        class_features=kept.spec.class_features,
        boxes_per_cell=kept.spec.boxes_per_cell + new.spec.boxes_per_cell,
        classes_per_box=True,
    )
    features = keras.layers.Concatenate(name=f"heads{spec.boxes_per_cell}")(heads)
    network = Network(keras.Model(images, output_grid(features, spec), name=new.model.name), spec)
    kernel, bias = _output_weights(network, [kept, new], [kept_slots, range(len(new.spec.class_names))])

    positions = spec.layout.positions()
    for box in range(kept.spec.boxes_per_cell, spec.boxes_per_cell):
        bias[positions.confidence[box]] += confidence_shift
        if rivals:
            own = positions.classes[box, : len(new.spec.class_names)]
            channels = positions.classes[box, len(class_names) :][: len(rivals.bias)]
            # A softmax compares logits, so a rival's starts from those of the box's own classes.
            kernel[..., channels] = kernel[..., own].mean(axis=-1, keepdims=True)
            kernel[:, :, : len(rivals.kernel), channels] += rivals.kernel
            bias[channels] = bias[own].mean() + rivals.bias
    network.model.get_layer(OUTPUT_LAYER).set_weights([kernel, bias])
    return network


def _frozen_start(model: keras.Model) -> set[str]:
    """Return the names of the layers whose output training has not changed."""
    unchanged = {model.layers[0].name}
    for layer in model.layers[1:]:
        if not layer.trainable_weights and all(producer(tensor).name in unchanged for tensor in inputs_of(layer)):
            unchanged.add(layer.name)
    return unchanged


def _output_weights(
    network: Network, parts: Sequence[Network], class_slots: Sequence[Sequence[int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Give each part's boxes that part's own output weights, on that part's own features."""
    output, layout = network.model.get_layer(OUTPUT_LAYER), network.spec.layout
    kernel, bias = np.zeros(output.kernel.shape), layout.join(0.0, 0.0, 0.0, NEVER)
    first_feature = first_box = 0
    for part, slots in zip(parts, class_slots):
        part_kernel, part_bias = part.model.get_layer(OUTPUT_LAYER).get_weights()
        features = slice(first_feature, first_feature + part_kernel.shape[2])
        for box in range(part.spec.boxes_per_cell):
            source = _channels_of_box(part.spec.layout.positions(), box, range(len(slots)))
            target = _channels_of_box(layout.positions(), first_box + box, slots)
            kernel[:, :, features, target], bias[target] = part_kernel[..., source], part_bias[source]
        first_feature, first_box = features.stop, first_box + part.spec.boxes_per_cell
    return kernel, bias


def _channels_of_box(positions: CellParts, box: int, classes: Sequence[int]) -> list[int]:
    class_set = positions.classes[box % len(positions.classes)]
    return [*positions.xy[box], *positions.root_wh[box], positions.confidence[box], *class_set[list(classes)]]
