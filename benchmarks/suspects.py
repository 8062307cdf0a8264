"""Plant mistakes in correct labels, and count how many `eval` lists among its first suspects.

python benchmarks/suspects.py --data VOCdevkit
python benchmarks/suspects.py --data VOCdevkit --fit
"""

from __future__ import annotations

import argparse
from collections import Counter
from dataclasses import replace
from typing import Sequence

import numpy as np
from results import save_results

from yolov1_edge.boxes import pairwise_iou
from yolov1_edge.detections import Detections
from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.reading import open_catalogs
from yolov1_tf.datasets.record import Record
from yolov1_tf.datasets.splitting import split_for_training
from yolov1_tf.evaluation.matching import countable_classes
from yolov1_tf.evaluation.review import Review
from yolov1_tf.evaluation.scored_images import ScoredImages
from yolov1_tf.evaluation.scoring import SCORING_CONF, detect_all, scoring_data
from yolov1_tf.evaluation.suspects import BADLY_PLACED, MISSING_BOX, WEIGHTS, WRONG_CLASS, find_doubts
from yolov1_tf.loading import load_detector

IMAGES, PLANTED, LISTED = 600, 30, 45
FITTED = ("edge-n", "edge-s", "edge-m")
FITTED_MIX = (WRONG_CLASS, MISSING_BOX, WRONG_CLASS, MISSING_BOX, BADLY_PLACED)
TRIALS = {"swapped classes and removed boxes": (WRONG_CLASS, MISSING_BOX), "moved boxes": (BADLY_PLACED,)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--split", default="test", help="a trained-on split shows how well it serves there")
    parser.add_argument("--seeds", type=int, default=8, help="each takes 600 other images")
    parser.add_argument(
        "--fit", action="store_true", help="print new weights for suspects.py, fitted on held-out trainval"
    )
    args = parser.parse_args()
    if args.fit:
        held_out = split_for_training(open_catalogs(args.data), "trainval", None, seed=0).validation.records
        print(fit_weights(held_out, [detect_all(load_detector(model, SCORING_CONF), held_out) for model in FITTED]))
        return

    records = scoring_data(args.data, args.split).records
    order = np.random.default_rng(0).permutation(len(records))[: IMAGES * args.seeds]
    records = [records[index] for index in order]
    found = detect_all(load_detector(args.model, SCORING_CONF), records)
    starts = range(0, len(records) - IMAGES + 1, IMAGES)
    samples = [(records[start : start + IMAGES], found[start : start + IMAGES]) for start in starts]
    figures: dict[str, list[int]] = {}
    for title, reasons in TRIALS.items():
        counts = [count_listed(*sample, reasons, seed) for seed, sample in enumerate(samples)]
        figures[title] = [sum(each.values()) for each in counts]
        if len(reasons) > 1:
            figures.update({f"  {reason}, of {PLANTED // 2}": [each[reason] for each in counts] for reason in reasons})
    print(f"Of {PLANTED} mistakes planted in {IMAGES} images, those among the first {LISTED} images listed:")
    rows = [[title, *map(str, counts), f"{np.mean(counts):.1f}"] for title, counts in figures.items()]
    print_table([["seed", *map(str, range(len(samples))), "mean"], *rows])
    save_results(f"suspects-{args.split}", {"model": args.model, **{key.strip(): n for key, n in figures.items()}})


def plant(records: Sequence[Record], reasons: Sequence[str], seed: int) -> tuple[list[Record], dict[int, tuple]]:
    """Spoil one random object, of any size, in each of some random images. Also returns each one's reason and box."""
    random, classes = np.random.default_rng(seed), countable_classes(records)
    spoiled, planted = list(records), {}
    labelled = [image for image, record in enumerate(records) if record.countable_names]
    for number, image in enumerate(random.choice(labelled, PLANTED * len(records) // IMAGES, replace=False).tolist()):
        record, reason = records[image], reasons[number % len(reasons)]
        target = random.choice(np.flatnonzero(~record.difficult))
        names, xyxy, difficult = list(record.names), record.xyxy.copy(), record.difficult
        if reason == WRONG_CLASS:
            names[target] = str(random.choice([name for name in classes if name != names[target]]))
        elif reason == MISSING_BOX:
            del names[target]
            xyxy, difficult = np.delete(xyxy, target, axis=0), np.delete(difficult, target)
        else:
            xyxy[target] = _moved(xyxy[target], record.size_wh, random)
        spoiled[image] = replace(record, names=tuple(names), xyxy=xyxy, difficult=difficult)
        planted[image] = reason, record.xyxy[target]
    return spoiled, planted


def _moved(box: np.ndarray, size_wh: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Move each edge until the box overlaps its object by an IoU of 0.15 to 0.45."""
    while True:
        moved = (box + random.normal(0, 0.4, 4) * np.tile(box[2:] - box[:2], 2)).clip(0, size_wh * 2)
        if 0.15 < pairwise_iou(box[None], moved[None])[0, 0] < 0.45:
            return moved


def count_listed(records: list[Record], found: list[Detections], reasons: Sequence[str], seed: int) -> Counter[str]:
    spoiled, planted = plant(records, reasons, seed)
    first = Review("", ScoredImages(spoiled), found, 0).suspects[: LISTED * len(records) // IMAGES]
    return Counter(planted[suspect.image][0] for suspect in first if suspect.image in planted)


def fit_weights(records: list[Record], each_found: list[list[Detections]]) -> dict[str, dict[str, float]]:
    clues: dict[str, list[list[float]]] = {reason: [] for reason in WEIGHTS}
    answers: dict[str, list[bool]] = {reason: [] for reason in WEIGHTS}
    for seed, found in enumerate(each_found * 30):
        spoiled, planted = plant(records, FITTED_MIX, seed)
        for doubt in find_doubts(spoiled, found):
            reason, box = planted.get(doubt.image, ("", np.zeros(4)))
            overlap = pairwise_iou(box[None], found[doubt.image].xyxy[[doubt.row]])[0, 0]
            clues[doubt.reason].append([doubt.clues.get(name, 1.0) for name in WEIGHTS[doubt.reason]])
            answers[doubt.reason].append(reason == doubt.reason and overlap > 0.4)
    fitted = {reason: _logistic_regression(np.array(clues[reason]), np.array(answers[reason])) for reason in WEIGHTS}
    return {reason: dict(zip(WEIGHTS[reason], fitted[reason].round(1).tolist())) for reason in WEIGHTS}


def _logistic_regression(clues: np.ndarray, answers: np.ndarray, decay: float = 0.5) -> np.ndarray:
    weights = np.zeros(clues.shape[1])
    for _ in range(20):  # Newton's method.
        chance = 1 / (1 + np.exp(-clues @ weights))
        curvature = (clues.T * chance * (1 - chance)) @ clues + decay * np.eye(len(weights))
        weights += np.linalg.solve(curvature, clues.T @ (answers - chance) - decay * weights)
    return weights


if __name__ == "__main__":
    main()
