"""The half of mediapipe_client.py that runs in MediaPipe's environment. It uses nothing of this project's.

Its arguments are a model and a threshold. It reads a JSON list of images, and writes what it finds as JSON.
"""

from __future__ import annotations

import json
import sys
from typing import Any

import mediapipe as mp


def row(found: Any) -> list[Any]:
    best, box = found.categories[0], found.bounding_box
    left, top = box.origin_x, box.origin_y
    return [best.category_name, best.score, left, top, left + box.width, top + box.height]


def main() -> None:
    _, model, conf = sys.argv
    options = mp.tasks.vision.ObjectDetectorOptions(mp.tasks.BaseOptions(model), score_threshold=float(conf))
    with mp.tasks.vision.ObjectDetector.create_from_options(options) as detector:
        results = (detector.detect(mp.Image.create_from_file(path)) for path in json.load(sys.stdin))
        json.dump([mp.__version__, [list(map(row, result.detections)) for result in results]], sys.stdout)


if __name__ == "__main__":
    main()
