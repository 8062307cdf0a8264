"""A detector whose weights are set by hand, and data on which it is right. It converts in well under a second.

An image is 4 × 4 cells of dark noise, and an object is a cell that is filled with red, green or blue.
"""

import keras
import numpy as np
from keras import layers
from PIL import Image

from yolov1_edge import ModelSpec
from yolov1_tf.models.network import Network

COLOURS = ("red", "green", "blue")
SPEC = ModelSpec("edge-s", COLOURS, (64, 64), (4, 4), 1, stride=16, coding="logit")


def square_finder():
    """Three channels average a cell's colours. The others are random, and add a little of what real networks have."""
    random = np.random.default_rng(0)
    images = keras.Input((64, 64, 3), name="images")
    means = layers.Conv2D(16, 16, 16, use_bias=False, name="means")(images)
    means = layers.ReLU(6.0, name="means_relu")(layers.BatchNormalization(name="means_norm")(means))
    around = layers.DepthwiseConv2D(3, padding="same", activation="relu", name="around")(means)
    joined = layers.Concatenate(name="joined")([means, around])
    model = keras.Model(images, layers.Conv2D(SPEC.channels, 1, name="output")(joined))

    averaging = random.normal(0, 0.002, (16, 16, 3, 16))
    averaging[..., :3] = np.eye(3) / 256
    model.get_layer("means").set_weights([averaging])
    model.get_layer("around").set_weights([random.normal(0, 0.2, (3, 3, 16, 1)), np.zeros(16)])
    kernel = random.normal(0, 0.02, (32, SPEC.channels))
    kernel[:3, 4], kernel[:3, 5:] = 16, 12 * np.eye(3)
    model.get_layer("output").set_weights([kernel[None, None], SPEC.layout.join(0.5, 0.5, -10.0, 0.0)])
    return Network(model, SPEC)


def scene(random, side=4, objects=3):
    """Return an image of `side` × `side` cells, and its YOLO label lines."""
    pixels, lines = random.integers(0, 60, (16 * side, 16 * side, 3), np.uint8), ""
    for cell in random.permutation(side * side)[:objects]:
        (row, column), colour = divmod(cell, side), random.integers(3)
        pixels[16 * row : 16 * row + 16, 16 * column : 16 * column + 16, colour] = random.integers(150, 256)
        lines += f"{colour} {(column + 0.5) / side} {(row + 0.5) / side} {1 / side} {1 / side}\n"
    return Image.fromarray(pixels), lines


def write_squares(root, counts, seed=0, **options):
    random = np.random.default_rng(seed)
    for split, count in counts.items():
        for folder in ("images", "labels"):
            (root / folder / split).mkdir(parents=True)
        for number in range(count):
            image, lines = scene(random, **options)
            image.save(root / f"images/{split}/{split}_{number}.png")
            (root / f"labels/{split}/{split}_{number}.txt").write_text(lines)
    places = "".join(f"{split}: images/{split}\n" for split in counts)
    (root / "data.yaml").write_text(f"{places}names: {list(COLOURS)}\n")
    return root
