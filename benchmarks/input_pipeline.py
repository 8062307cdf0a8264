"""Whether reading data can hold training up: throughput, share of a step, opening time and memory.

python benchmarks/input_pipeline.py --data VOCdevkit
"""

from __future__ import annotations

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Callable, Sequence

from yolov1_tf.datasets.reading import TRAINING, choose_split, open_catalogs, read_images, read_split
from yolov1_tf.datasets.record import Dataset, Record

BATCH = 8
ANNOTATIONS = 50_000


def core_seconds(action: Callable[[], object], repeats: int) -> float:
    """Return the processor time of one warm call, over all threads."""
    for _ in range(3):
        action()
    began = time.process_time()
    for _ in range(repeats):
        action()
    return (time.process_time() - began) / repeats


def throughput(dataset: Dataset, folder: Path) -> None:
    from yolov1_tf.models import framework

    framework.start()
    import tensorflow as tf

    from yolov1_tf.runs.settings import Settings
    from yolov1_tf.training.inputs.batches import Batches
    from yolov1_tf.training.learners.learner import Pace, Task, learner_type
    from yolov1_tf.training.learners.optimizers import OPTIMIZERS
    from yolov1_tf.training.recipes import RECIPES
    from yolov1_tf.training.starting.network import starting_network

    settings, recipe = Settings(size="320"), RECIPES["edge"]
    network = starting_network(settings, dataset)
    with closing(Batches(dataset.records, network.spec, BATCH, 0, folder)) as batches:
        stream = iter(batches.from_tf_data(0))
        reading = core_seconds(lambda: next(stream), 200)
        batch, augment = next(stream), tf.function(recipe.augmentation, autograph=False)
        augmenting = core_seconds(lambda: augment(batch), 10)
        task = Task(
            recipe.augmentation,
            recipe.loss(network.spec, settings, ()).terms,
            lambda: OPTIMIZERS[recipe.optimizer](network),
        )
        learner = learner_type()(network.model, task, None)
        steps = learner.stream(batches, 0)
        step = core_seconds(lambda: learner.step(next(steps), Pace(1e-4, 0.9, 0.0)), 8)
    print(f"tf.data at 320 pixels, warm: {BATCH / reading:,.0f} images a second a core")
    print(f"input and augmentation: {(reading + augmenting) / step:.1%} of an edge-s training step")


def linked_copy(records: Sequence[Record], count: int, folder: Path) -> Path:
    """Make a VOC data set of `count` images by linking to the real ones over and over."""
    folder.mkdir()
    for number, record in zip(range(count), itertools.cycle(records)):
        (folder / f"{number}.jpg").symlink_to(record.path)
        (folder / f"{number}.xml").symlink_to(record.path.parent.parent / "Annotations" / f"{record.path.stem}.xml")
    return folder


def peak_memory_mb(data: Path, out: Path) -> float:
    """Train for a few steps after checking all of `data`."""
    script = f"""
from yolov1_tf.train import train
from yolov1_tf.training.loop import Loop
Loop._advance = lambda self, seconds: setattr(self.progress, "done", self.progress.step / 10)
train({str(out)!r}, data={str(data)!r}, size=320, val_split="none")
"""
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, "-c", script]).pid, 0)
    if status:
        sys.exit("The training run failed.")
    return usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a VOCdevkit")
    catalog = open_catalogs([parser.parse_args().data])[0]
    dataset = read_images(catalog, choose_split(catalog, TRAINING)[1][:1000])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large = linked_copy(dataset.records, ANNOTATIONS, folder / "large")
        began = time.perf_counter()
        opened = len(read_split(open_catalogs([large])).records)
        print(f"opening {opened:,} VOC annotations: {time.perf_counter() - began:.1f} s")
        for count in (500, 5000):
            data = linked_copy(dataset.records, count, folder / str(count))
            print(
                f"peak memory of training on {count:,} images: {peak_memory_mb(data, folder / f'run{count}'):,.0f} MB"
            )
        throughput(dataset, folder)


if __name__ == "__main__":
    main()
