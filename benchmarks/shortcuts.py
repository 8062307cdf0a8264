"""What the reduced JPEG decode and OpenCV's resize cost in mAP, on VOC2007 test enlarged to 1080p.

python benchmarks/shortcuts.py --data VOCdevkit
"""

from __future__ import annotations

import argparse

import cv2
import numpy as np
from results import save_results
from tqdm import tqdm

from yolov1_edge import Detections, Detector
from yolov1_edge.parallel import ordered_map
from yolov1_edge.preprocessing import preprocess
from yolov1_edge.resizing import resize_bilinear
from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.average_precision import score_detections
from yolov1_tf.evaluation.scoring import SCORING_CONF, scoring_data

PATHS = ("1080p JPEG, full decode, numpy resize", "1080p JPEG, reduced decode, OpenCV resize")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a VOCdevkit with VOC2007 test")
    parser.add_argument("--model", default="edge-s", help="one that stretches its input")
    args = parser.parse_args()
    records, detector = scoring_data([args.data], "test").records, Detector(args.model, SCORING_CONF)
    cv2.setNumThreads(1)

    def prepare(record: Record) -> list[np.ndarray]:
        large = cv2.resize(cv2.imread(str(record.path)), (1920, 1080), interpolation=cv2.INTER_CUBIC)
        jpeg = cv2.imencode(".jpg", large, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
        exact = resize_bilinear(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[..., ::-1], *detector.spec.input_hw)
        return [exact, preprocess(jpeg.tobytes(), detector.spec)[0]]

    inputs = (pixels for pair in ordered_map(prepare, tqdm(records, disable=None, leave=False)) for pixels in pair)
    found = list(detector.map(inputs))
    scores = {}
    for offset, title in enumerate(PATHS):
        restored = [_at_size(each, record.size_wh) for each, record in zip(found[offset :: len(PATHS)], records)]
        scores[title] = score_detections(records, restored, "voc07").map
    print_table([[title, f"{100 * score:.2f}"] for title, score in scores.items()])
    save_results("shortcuts", {"model": args.model, "images": len(records), "map": scores})


def _at_size(found: Detections, size_wh: tuple[int, int]) -> Detections:
    xyxy = found.xyxy / (found.size_wh * 2) * (size_wh * 2)
    return Detections(xyxy, found.confidence, found.class_id, found.class_names, size_wh)


if __name__ == "__main__":
    main()
