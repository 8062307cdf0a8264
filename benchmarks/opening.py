"""Time to open a data set of 50,000 labelled images and read every box, in each format that can be exported.

python benchmarks/opening.py --data VOCdevkit [--against CHECKOUT]
"""

from __future__ import annotations

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from results import save_results

from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.exporting import WRITABLE
from yolov1_tf.datasets.formats import FORMATS
from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.datasets.record import Record
from yolov1_tf.datasets.writing import Export

_JOB = """
import sys, time
from yolov1_tf.datasets.reading import open_catalogs, read_split
began = time.perf_counter()
records = read_split(open_catalogs(sys.argv[1])).records
print(time.perf_counter() - began, len(records))
"""


class LinkedExport(Export):
    def copy_image(self, record: Record, place: Path) -> None:
        self.prepared(place).symlink_to(record.path)


def seconds_to_read(data: Path, checkout: Path, images: int) -> float:
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "edge")])}
    seconds, count = subprocess.check_output([sys.executable, "-c", _JOB, data], cwd=data, env=environment).split()
    if int(count) != images:
        sys.exit(f"{checkout} read {int(count)} of the {images} images in {data}.")
    return float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a data set, whose images are repeated")
    parser.add_argument("--images", type=int, default=50_000)
    parser.add_argument("--runs", type=int, default=2, help="the best of these counts")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version, timed in turn with this one")
    args = parser.parse_args()
    dataset = read_split(open_catalogs(args.data))
    records = zip(range(args.images), itertools.cycle(dataset.records))
    splits = {"train": {f"{number:06}{record.path.suffix}": record for number, record in records}}
    checkouts = {"this": Path(__file__).resolve().parents[1], **({"other": args.against} if args.against else {})}
    figures = {}
    for name in WRITABLE:
        with tempfile.TemporaryDirectory() as folder:
            FORMATS[name].write(LinkedExport(Path(folder), dataset.class_names, splits))
            runs = [
                [seconds_to_read(Path(folder), checkout.resolve(), args.images) for checkout in checkouts.values()]
                for _ in range(args.runs)
            ]
        figures[name] = {version: round(min(times), 2) for version, times in zip(checkouts, zip(*runs))}
    print_table([["seconds", *checkouts], *([name, *map(str, times.values())] for name, times in figures.items())])
    save_results("opening", {"images": args.images, "seconds": figures})


if __name__ == "__main__":
    main()
