"""yolov1 info"""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from yolov1_edge.detector import DEFAULT_CONF, DEFAULT_MODEL
from yolov1_edge.spec import ModelSpec
from yolov1_tf.cli.options import MODEL_HELP
from yolov1_tf.loading import load_detector, model_path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--json", action="store_true", help="print the whole description as JSON")


def run(args: argparse.Namespace) -> None:
    path = model_path(args.model)
    # Only its runtime can open an ONNX file.
    spec = load_detector(path).spec if path.suffix.lower() == ".onnx" else ModelSpec.read(path)
    size = path.stat().st_size
    if args.json:
        # These two are long, and mean nothing to a reader.
        fields = {**asdict(spec), "seen": bool(spec.seen), "class_features": bool(spec.class_features)}
        print(json.dumps({"file": str(path), "size_bytes": size, **fields}))
        return
    lines = {
        "file": f"{path} ({size / 1e6:.1f} MB)",
        "architecture": spec.architecture,
        "precision": spec.conversion or ("int8" if spec.output_scale else "float"),
        "input": f"{spec.input_hw[1]}×{spec.input_hw[0]} RGB, {spec.resize}",
        "grid": f"{spec.grid_hw[1]}×{spec.grid_hw[0]} cells, B = {spec.boxes_per_cell}, {spec.coding} scores, "
        f"classes for each {'box' if spec.classes_per_box else 'cell'}",
        "threshold": f"{DEFAULT_CONF}" if spec.conf is None else f"{spec.conf}, chosen on validation data",
        "tiles": f"{spec.tile} pixels wide" if spec.tile else "none: it looks at whole images",
        "seen images": "recorded, so scoring leaves them out" if spec.seen else "not recorded in this file",
        f"{len(spec.class_names)} classes": ", ".join(spec.class_names),
    }
    for title, value in lines.items():
        print(f"{title:<13} {value}")
