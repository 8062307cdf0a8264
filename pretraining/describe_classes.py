"""Store in a model what its features are for each of its classes, so that `train --keep` raises fewer false alarms.

python pretraining/describe_classes.py RUN/last.keras --data VOCdevkit --split trainval --out described.keras
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.models.network import Network
from yolov1_tf.training.rivals import class_features, object_cells

IMAGES = 1500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .keras file")
    parser.add_argument("--data", required=True, help="labelled images of the model's classes, and of no others")
    parser.add_argument("--split", required=True, help="a split that the model was trained on")
    parser.add_argument("--out", type=Path, required=True, help="the .keras file to write")
    args = parser.parse_args()
    network, records = Network.load(args.model), read_split(open_catalogs([args.data]), args.split).records
    cells = object_cells(network, records, network.spec, IMAGES)
    Network(network.model, replace(network.spec, class_features=class_features(cells))).save(args.out)


if __name__ == "__main__":
    main()
