"""Time recognising a data set's images, beside opening it.

python benchmarks/recognising.py --data photos
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections import defaultdict
from typing import Any, Callable

from results import save_results

from yolov1_tf.cli.options import print_table
from yolov1_tf.datasets.reading import open_catalogs, read_split
from yolov1_tf.datasets.seen import Seen

RUNS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a large labelled data set")
    args = parser.parse_args()
    seconds = defaultdict(list)

    def timed(step: str, function: Callable[..., Any], *arguments: Any) -> Any:
        began = time.perf_counter()
        result = function(*arguments)
        seconds[step].append(time.perf_counter() - began)
        return result

    for _ in range(RUNS):
        records = timed("opening", lambda: read_split(open_catalogs(args.data)).records)
        text = Seen.of_files([record.path for record in records[::2]]).to_text()  # A model that has seen half.
        known = timed("recognising", lambda seen, images: Seen.from_text(seen).recognises(images), text, records)
    figures = {f"{step}, s": round(statistics.median(times), 3) for step, times in seconds.items()}
    figures["added, %"] = round(100 * figures["recognising, s"] / figures["opening, s"], 1)
    figures.update({"images": len(records), "recognised": int(known.sum()), "bytes in the model": len(text)})
    print_table([(title, str(value)) for title, value in figures.items()])
    save_results("recognising", figures)


if __name__ == "__main__":
    main()
