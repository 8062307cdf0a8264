"""Options and printing that several commands share."""

from __future__ import annotations

import argparse
from typing import Any, Callable, Sequence

from yolov1_edge.detector import DEFAULT_CONF, DEFAULT_IOU, DEFAULT_MODEL
from yolov1_edge.errors import InputError
from yolov1_edge.spec import MIN_TILE
from yolov1_edge.tiling import MAX_TILE
from yolov1_tf.parsing.values import Parser, number

MODEL_HELP = "a model file, a run folder, or a shipped model such as edge-s (int8) or edge-s:float"


def checked(parse: Parser) -> Callable[[str], Any]:
    """Make a bad value a usage error."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(f"{error}, not '{text}'") from None

    return convert


def tile_width(value: Any) -> int:
    return 0 if str(value) == "0" else number(int, MIN_TILE, MAX_TILE)(value)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_detector_options(parser: argparse.ArgumentParser) -> None:
    share = checked(number(float, 0, 1))
    parser.add_argument("--model", default=DEFAULT_MODEL, help=f"{MODEL_HELP} (default: %(default)s)")
    parser.add_argument(
        "--conf", type=share, help=f"lowest score shown (default: the model's own, else {DEFAULT_CONF})"
    )
    parser.add_argument("--iou", type=share, default=DEFAULT_IOU, help="NMS overlap limit (default: %(default)s)")


def add_tile_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tile",
        type=checked(tile_width),
        metavar="PIXELS",
        help="find small objects by also looking at tiles that are this many of the image's pixels wide; "
        "0 turns tiles off (default: what the model was trained with)",
    )


def add_backend_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=checked(number(int, 1, 256)), help="for the network (default: what is fastest)"
    )
    parser.add_argument("--delegate", metavar="LIBRARY", help="run the model through this TFLite delegate")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        print("  ".join([first.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(rest, widths[1:]))]))
