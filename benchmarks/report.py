"""Time `eval --report` beyond the scoring itself, and weigh the page.

python benchmarks/report.py --data VOCdevkit --out report.html
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from results import save_results

from yolov1_edge.detector import DEFAULT_MODEL
from yolov1_tf.cli.options import print_table
from yolov1_tf.evaluation.report import write_report
from yolov1_tf.evaluation.scoring import review_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    began = time.perf_counter()
    review = review_model(args.model, args.data)
    score = review.analysis.score
    scored = time.perf_counter()
    write_report(review, args.out)
    figures = {
        "model": args.model,
        "images": len(review.images.records),
        review.map_title: round(100 * score.map, 1),
        "scoring, s": round(scored - began, 1),
        "page, s": round(time.perf_counter() - scored, 1),
        "page, MB": round(args.out.stat().st_size / 1e6, 2),
    }
    print_table([(title, str(value)) for title, value in figures.items()])
    save_results("report", figures)


if __name__ == "__main__":
    main()
