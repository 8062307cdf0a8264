"""How much of a difference in AP is the luck of which images were scored."""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from yolov1_tf.evaluation.average_precision import average_precision, score_rankings
from yolov1_tf.evaluation.matching import Ranking, Rankings

RESAMPLES = 1000
_AT_ONCE = 50


class Change(NamedTuple):
    """A model's AP less the baseline's, with its 95% paired bootstrap interval."""

    value: float
    low: float
    high: float

    @property
    def is_noise(self) -> bool:
        return self.low <= 0 <= self.high

    def __str__(self) -> str:
        return "{} ({} to {})".format(*(signed(100 * each) for each in self))


def signed(value: float, digits: int = 1) -> str:
    return f"{round(value, digits) + 0.0:+.{digits}f}"  # Adding zero turns -0.0 into +0.0.


def ap_changes(before: Rankings, after: Rankings, metric: str) -> tuple[Change, dict[str, Change]]:
    """Return the change in mAP, and in each class's AP, over the classes that both have."""
    shared = [name for name in before if name in after]
    before, after = ({name: rankings[name] for name in shared} for rankings in (before, after))
    old, new = score_rankings(before, metric), score_rankings(after, metric)
    gaps = resampled_ap(after, metric) - resampled_ap(before, metric)
    by_class = {name: Change(new.ap[name] - old.ap[name], *interval(gap)) for name, gap in zip(shared, gaps.T)}
    return Change(new.map - old.map, *interval(mean_ap(gaps))), by_class


def resampled_ap(rankings: Rankings, metric: str) -> np.ndarray:
    """Return (RESAMPLES, classes) AP on the images drawn with replacement; NaN where a class was not drawn.

    The draws depend only on the number of images, so two models' results are paired.
    """
    images = len(next(iter(rankings.values()))[0].objects)
    blocks = [
        [np.mean([weighted_ap(ranking, weights, metric) for ranking in each], axis=0) for each in rankings.values()]
        for weights in _draws(images, RESAMPLES)
    ]
    return np.concatenate(blocks, axis=1).T


def interval(differences: np.ndarray) -> tuple[float, float]:
    """Return the middle 95% of the resamples that have a value."""
    low, high = np.nanpercentile(differences, [2.5, 97.5]).tolist()
    return low, high


def mean_ap(ap: np.ndarray) -> np.ndarray:
    """Average each resample over the classes that it has."""
    return np.ma.masked_invalid(ap).mean(axis=1).filled(np.nan)


def weighted_ap(ranking: Ranking, weights: np.ndarray, metric: str) -> np.ndarray:
    """Return AP for each row of (resamples, images) `weights`, which say how often each image counts.

    Only a correct detection adds a corner to the curve, so the false ones are just added up between those.
    """
    hits, objects = np.flatnonzero(ranking.correct), weights @ ranking.objects
    if not len(hits):
        return np.where(objects > 0, 0.0, np.nan)
    counts = weights.take(ranking.image[: hits[-1] + 1], axis=1)
    seen = np.add.reduceat(counts, np.append(0, hits[:-1] + 1), axis=1, dtype=np.int32).cumsum(axis=1)
    correct = counts[:, hits].cumsum(axis=1)
    curves = zip(correct / np.maximum(objects, 1)[:, None], correct / np.maximum(seen, 1))
    return np.where(objects > 0, [average_precision(*curve, metric) for curve in curves], np.nan)


def _draws(images: int, resamples: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    for start in range(0, resamples, _AT_ONCE):
        yield random.multinomial(images, np.full(images, 1 / images), min(_AT_ONCE, resamples - start)).astype(np.int32)
