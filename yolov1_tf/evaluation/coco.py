"""COCO's matching, by pycocotools. Its result is kept image by image, so that the bootstrap can resample it."""

from __future__ import annotations

import contextlib
import io
from collections import Counter
from typing import Any, Sequence

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolov1_edge.detections import Detections
from yolov1_tf.datasets.record import Record
from yolov1_tf.evaluation.matching import Ranking, Rankings


def coco_evaluator(records: Sequence[Record], found: Sequence[Detections], classes: Sequence[str]) -> Any:
    """Difficult objects count as COCO's crowds: they need not be found, and what falls on them is ignored."""
    ids = {name: number for number, name in enumerate(classes)}

    def collection(images: Sequence[Any], field: str) -> COCO:
        annotations: list[dict[str, Any]] = []
        for image, (xyxy, names, values) in enumerate(images):
            boxes = np.concatenate([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], axis=1).tolist()
            for box, name, value in zip(boxes, names, values.tolist()):
                if name in ids:
                    place = {"id": len(annotations) + 1, "image_id": image, "category_id": ids[name]}
                    annotations.append({**place, "bbox": box, "area": box[2] * box[3], field: value})
        result = COCO()
        result.dataset = {
            "images": [{"id": image} for image in range(len(images))],
            "categories": [{"id": number} for number in ids.values()],
            "annotations": annotations,
        }
        result.createIndex()
        return result

    truth = collection([(record.xyxy, record.names, record.difficult) for record in records], "iscrowd")
    given = collection([(each.xyxy, each.class_name.tolist(), each.confidence) for each in found], "score")
    return COCOeval(truth, given, "bbox")


def rank_as_coco(records: Sequence[Record], found: Sequence[Detections], classes: Sequence[str]) -> Rankings:
    with contextlib.redirect_stdout(io.StringIO()):
        evaluator = coco_evaluator(records, found, classes)
        evaluator.params.areaRng = evaluator.params.areaRng[:1]  # All sizes together.
        # COCO keeps 100 detections of a class in an image, which would cut a crowded frame short.
        crowd = max((count for record in records for count in Counter(record.names).values()), default=0)
        evaluator.params.maxDets = [max(100, 2 * crowd)]
        evaluator.evaluate()
    rankings = {}
    for number, name in enumerate(classes):
        entries = [each for each in evaluator.evalImgs[number * len(records) : (number + 1) * len(records)] if each]
        objects = np.zeros(len(records), int)
        objects[[entry["image_id"] for entry in entries]] = [(entry["gtIgnore"] == 0).sum() for entry in entries]
        image = np.concatenate([np.full(len(entry["dtScores"]), entry["image_id"]) for entry in entries])
        score, partner, ignored = (
            np.concatenate([entry[key] for entry in entries], axis=-1) for key in ("dtScores", "dtMatches", "dtIgnore")
        )
        order = np.argsort(-score, kind="stable")
        counted = [order[skip[order] == 0] for skip in ignored]
        rankings[name] = [
            Ranking(score[rows], hit[rows] > 0, image[rows], objects) for hit, rows in zip(partner, counted)
        ]
    return rankings
