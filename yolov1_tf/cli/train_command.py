"""yolov1 train"""

from __future__ import annotations

import argparse
import logging
from dataclasses import fields
from pathlib import Path
from typing import Any, Container

from yolov1_tf.cli.options import checked
from yolov1_tf.parsing.values import switch
from yolov1_tf.runs.cluster import is_chief
from yolov1_tf.runs.settings import FOLDER_SETTINGS, Settings, read_options
from yolov1_tf.training.entry import train_detector

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser, only: Container[str] | None = None) -> None:
    for entry in fields(Settings):
        if only is not None and entry.name not in only:
            continue
        flag, parse, explanation = entry.name.replace("_", "-"), entry.metadata["parse"], entry.metadata["help"]
        if entry.name in FOLDER_SETTINGS:
            parser.add_argument(f"--{flag}", action="append", help=explanation)
        elif parse is switch:
            parser.add_argument(f"--{flag}", action="store_const", const=True, help=explanation)
            parser.add_argument(f"--no-{flag}", dest=entry.name, action="store_const", const=False, help="the opposite")
        else:
            parser.add_argument(f"--{flag}", type=checked(parse), help=explanation)
    parser.add_argument("--config", type=Path, metavar="FILE", help="a YAML file of these settings; flags override it")
    parser.add_argument("--out", type=Path, metavar="RUN", help="the run folder (default: a new one under runs/)")
    parser.add_argument("--resume", action="store_true", help="carry on the run in --out, or else the newest")


def chosen_options(args: argparse.Namespace) -> dict[str, Any]:
    flags = {entry.name: getattr(args, entry.name, None) for entry in fields(Settings)}
    options = read_options(args.config) if args.config else {}
    options.update((name, value) for name, value in flags.items() if value is not None)
    if not options.get("data") and not args.resume:
        args.usage_error("--data is required, unless --config or --resume gives it")
    return options


def run(args: argparse.Namespace) -> None:
    finished = train_detector(args.out, args.resume, chosen_options(args))
    if is_chief():
        print(finished.best)
        log.info("Next: yolov1 convert %s --int8", finished.path)
