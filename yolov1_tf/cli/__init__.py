"""The `yolov1` command. Each subcommand is a module with `configure(parser)` and `run(args)`, imported when chosen."""

from __future__ import annotations

import argparse
import importlib
import logging
import os
import sys
import warnings
from contextlib import nullcontext
from typing import Any, NoReturn, Sequence

from PIL.Image import DecompressionBombWarning

from yolov1_edge.addresses import shown
from yolov1_edge.errors import InputError, missing_extra
from yolov1_tf.cli.streams import abandon_output, only_our_output, prepare_streams

COMMANDS = {
    "demo": "run the whole job in miniature, with no download",
    "detect": "find objects in images, videos, streams and cameras",
    "train": "train a detector on labelled images",
    "convert": "turn a trained model into a TFLite or ONNX file",
    "compare": "score several models on the same images",
    "eval": "score a model, or a file of detections",
    "info": "show what a model file holds",
    "bench": "time each stage on this device",
    "doctor": "check the installation, and say how to fix it",
    "data": "check, list or download a data set",
    "explain": "draw the paper's figure: grid, boxes, class map and result",
    "pretrain": "train the paper's first 20 convolutions as a classifier",
    "import": "read darknet's .cfg and .weights",
}
_TRAIN_PACKAGES = ("tensorflow", "jinja2", "matplotlib", "safetensors", "huggingface_hub", "tensorboardX", "filelock")
_EXTRAS = {**dict.fromkeys([*_TRAIN_PACKAGES, "pycocotools", "ai_edge_litert"], "train"), "onnx": "onnx"}
_TAKE_ADDRESSES = ("sources", "webhook", "mqtt", "mirror")
log = logging.getLogger("yolov1_tf")


class _Parser(argparse.ArgumentParser):
    """Keeps the secrets in addresses out of usage errors, which quote what was typed."""

    _typed: Sequence[str] = ()

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._typed = [text.partition("=")[2] if text.startswith("--") else text for text in args]
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        for text in sorted(self._typed, key=len, reverse=True):
            if shown(text) != text:
                message = message.replace(text, shown(text)).replace(repr(text), shown(text))
        super().error(message)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib import metadata  # Too slow an import for every start.

        print("yolov1-tf", metadata.version("yolov1-tf"))
        parser.exit()


def add_command(commands: argparse._SubParsersAction, name: str, summary: str) -> argparse.ArgumentParser:
    return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    prepare_streams()
    warnings.simplefilter("ignore", DecompressionBombWarning)  # Images have a limit of our own, MAX_PIXELS.
    for logger in (log, logging.getLogger("yolov1_edge")):
        logger.handlers, logger.propagate = [logging.StreamHandler()], False
        logger.setLevel(logging.INFO)
    parser = _Parser(prog="yolov1", description="From labelled images to an int8 YOLOv1 detector.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the release and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            command = add_command(commands, name, summary)
            if arguments[:1] == [name]:
                module = importlib.import_module(f"yolov1_tf.cli.{name}_command")
                module.configure(command)
                command.set_defaults(run=module.run, usage_error=command.error)
        if not arguments:
            parser.exit(2, parser.format_help())
        args = parser.parse_args(arguments)
        _refuse_misplaced_addresses(args)
        with only_our_output() if getattr(args, "json", False) else nullcontext():
            status = args.run(args) or 0
        sys.stdout.flush()
        return status
    except InputError as error:
        log.error("error: %s", error)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        log.error("error: %s", missing_extra(error.name, _EXTRAS[error.name]))
    except BrokenPipeError:
        pass  # The reader, such as `head`, has all that it wants.
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        log.error("error: %s. Check the path, its permissions and the free space.", cause)
    except KeyboardInterrupt:
        log.error("Interrupted.")
    abandon_output()
    return 1


def _refuse_misplaced_addresses(args: argparse.Namespace) -> None:
    """Where a path is expected, an address would end up in messages and in file names, with its password."""
    for option, given in vars(args).items():
        for value in given if isinstance(given, list) else [given]:
            text = str(value) if isinstance(value, (str, os.PathLike)) else ""
            if option not in _TAKE_ADDRESSES and shown(text) != text:
                raise InputError(f"{shown(text)} is an address, but a file or a folder on this machine is needed here.")
