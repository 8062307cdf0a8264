"""The few things most worth doing about a model's mistakes."""

from __future__ import annotations

from collections import Counter
from typing import Iterator, NamedTuple

import numpy as np

from yolov1_tf.evaluation.matching import relative_sizes
from yolov1_tf.evaluation.review import Review
from yolov1_tf.evaluation.sizes import SIZE_BANDS
from yolov1_tf.evaluation.threshold import threshold_costs
from yolov1_tf.evaluation.wording import counted, listed

_MOST = 4
_WORTHWHILE = 0.03  # The least share of all mistakes that a step must address.
_FEW_OBJECTS = 100
_FEW_EMPTY_IMAGES = 20


class Step(NamedTuple):
    title: str
    text: str
    section: str  # The part of the page that shows the evidence, if any does.
    mistakes: float = 0  # How many it could put right. Steps are ranked by this.


def next_steps(review: Review) -> list[Step]:
    """Return what makes the figures untrustworthy, and then the steps that address the most mistakes."""
    if not review.has_objects:
        return list(_false_alarms(review))
    mistakes = review.mistakes
    total = len(mistakes.false_alarms) + len(mistakes.misses) + len(mistakes.confusions)
    finders = (_labels, _threshold, _misses, _small_objects, _weak_classes, _confusions, _false_alarms, _loose_boxes)
    steps = sorted((step for finder in finders for step in finder(review)), key=lambda step: -step.mistakes)
    steps = [step for step in steps if step.mistakes >= max(1, _WORTHWHILE * total)]
    return [*_too_little_data(review), *steps][:_MOST] + list(_no_empty_images(review))


def _too_little_data(review: Review) -> Iterator[Step]:
    objects = sum(int(review.analysis.at_half[name].objects.sum()) for name in review.analysis.score.ap)
    if objects < _FEW_OBJECTS:
        text = f"These figures rest on {counted(objects, 'object')}, so they could be many points off."
        yield Step("Label more images to score on.", text, "")


def _no_empty_images(review: Review) -> Iterator[Step]:
    empty = sum(not record.names for record in review.images.records)
    if empty < _FEW_EMPTY_IMAGES:
        text = (
            f"{'Nearly every' if empty else 'Every'} image here holds an object, so these figures do not show how "
            "often the model fires when there is none. Give a folder of ordinary photos to `yolov1 eval --data`."
        )
        yield Step("Try it on photos with nothing to find.", text, "")


def _labels(review: Review) -> Iterator[Step]:
    likely = [suspect for suspect in review.suspects if suspect.likelihood >= 0.25]
    text = (
        f"The model strongly disputes the labels of {counted(len(likely), 'image')}. "
        "A wrong label teaches the model wrongly, and makes a right answer count as a mistake."
    )
    # A wrong label causes a miss as well as a wrong detection, and so does a confusion.
    yield Step("Check the suspect labels.", text, "suspects", 2 * len(likely))


def _threshold(review: Review) -> Iterator[Step]:
    best = review.analysis.threshold.conf
    _, _, misses, false_alarms = threshold_costs(review.analysis.at_half, np.array([review.conf, best]))
    text = (
        f"At {review.conf:.2f} the model makes {counted(false_alarms[0], 'wrong detection')} and misses "
        f"{counted(misses[0], 'object')}. At {best:.2f} that would be {false_alarms[1]:,} and {misses[1]:,}."
    )
    saved = misses[0] + false_alarms[0] - misses[1] - false_alarms[1]
    yield Step(f"Detect with `--conf {best:.2f}`.", text, "threshold", saved)


def _misses(review: Review) -> Iterator[Step]:
    missed, found = len(review.mistakes.misses), sum(review.mistakes.found.values())
    if missed > found:
        text = (
            f"The model misses {counted(missed, 'object')} and finds only {found:,}. Train for longer, and make sure "
            "that the training photos show the objects as these do: from the same angle, distance and light."
        )
        yield Step("Train more, on photos like these.", text, "misses", missed - found)


def _small_objects(review: Review) -> Iterator[Step]:
    records, limit = review.images.records, SIZE_BANDS["medium"]
    small = sum(score.objects for band, score in review.by_size.items() if SIZE_BANDS[band] < limit)
    others = sum(score.objects for score in review.by_size.values()) - small
    misses = review.mistakes.misses
    sizes = [relative_sizes(miss.label.xyxy[None], records[miss.image].size_wh)[0] for miss in misses if miss.label]
    missed = sum(size < limit for size in sizes)
    usual_rate = (len(misses) - missed) / (others + 10)  # A handful of larger objects would prove nothing.
    remedy = "a smaller `--tile`" if review.tile else "a larger `--size`, or with `--tile` if the images are large"
    text = (
        f"The model misses {missed:,} of the {counted(small, 'object')} that are under {limit:.0%} of the image "
        f"across. Train with {remedy}."
    )
    yield Step("Give small objects more pixels.", text, "sizes", missed - usual_rate * small)


def _weak_classes(review: Review) -> Iterator[Step]:
    ap, found = review.analysis.score.ap, review.mistakes.found
    objects = {name: int(review.analysis.at_half[name].objects.sum()) for name in ap}
    weak = [name for name in sorted(ap, key=ap.__getitem__)[:3] if ap[name] < max(ap.values()) - 0.15]
    others = [name for name in ap if name not in weak]
    usual_recall = sum(found[name] for name in others) / sum(objects[name] for name in others)
    figures = listed([f"{name} scores {100 * ap[name]:.0f}" for name in weak])
    text = (
        f"While the mean AP is {100 * review.analysis.score.map:.0f}, {figures}. "
        "Add training photos that look like the misses."
    )
    shortfall = sum(usual_recall * objects[name] - found[name] for name in weak)
    yield Step(f"Label more of {listed(weak)}.", text, "misses", shortfall)


def _confusions(review: Review) -> Iterator[Step]:
    pairs = Counter(tuple(sorted(map(str, each.names))) for each in review.mistakes.confusions)
    for pair, count in pairs.most_common(1):
        text = (
            f"The model takes one for the other {counted(count, 'time')}. Check that both are labelled by one rule, "
            "and add photos of each. If the difference does not matter to you, make them one class."
        )
        yield Step(f"Help it tell {pair[0]} from {pair[1]}.", text, "confusions", 2 * count)


def _false_alarms(review: Review) -> Iterator[Step]:
    alarms = Counter(each.guess.name for each in review.mistakes.false_alarms if each.guess and not each.loose)
    for name, _ in alarms.most_common(1):
        count = sum(alarms.values())
        text = (
            f"The model reports {counted(count, 'object')} where there is none, most often {name}. "
            "Collect photos of what fools it, and train with `--background FOLDER`."
        )
        # Some would be left, since a model that finds more also fires more.
        yield Step("Teach it what to ignore.", text, "false-alarms", count / 2)


def _loose_boxes(review: Review) -> Iterator[Step]:
    count = sum(each.loose for each in review.mistakes.false_alarms)
    text = (
        f"The model draws {counted(count, 'box', 'boxes')} on the right object that fit it poorly or repeat another. "
        "Check that the labels are drawn tightly and alike, and then train for longer."
    )
    yield Step("Tighten the boxes.", text, "false-alarms", count / 2)
