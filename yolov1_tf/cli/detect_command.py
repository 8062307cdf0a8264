"""yolov1 detect"""

from __future__ import annotations

import argparse
import json
import logging
import signal
import sys
import threading
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

from yolov1_edge import Detections, Detector, Frame, InputError, Sources
from yolov1_edge.outputs import Output
from yolov1_tf.cli import tracking_options
from yolov1_tf.cli.options import add_backend_options, add_detector_options, add_tile_option, checked, names
from yolov1_tf.loading import load_detector
from yolov1_tf.parsing.values import address, number, width_and_height

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="an image, video, folder or glob; a USB camera's number; an rtsp:// or http:// stream; "
        "picamera; csi (a Jetson's camera); a GStreamer pipeline; or env:NAME or @FILE, to read addresses from a "
        "variable or a file",
    )
    add_detector_options(parser)
    parser.add_argument(
        "--classes",
        type=names,
        default=(),
        metavar="A,B",
        help="report only these classes; vehicle=car+bus reports two as one",
    )
    add_tile_option(parser)
    add_backend_options(parser)
    parser.add_argument("--camera-size", type=checked(width_and_height), metavar="WxH", help="for a local camera")
    parser.add_argument("--frames", type=checked(number(int, 1)), metavar="N", help="stop after this many results")
    printing = parser.add_mutually_exclusive_group()
    printing.add_argument("--json", action="store_true", help="print a line of JSON for each image or frame")
    printing.add_argument("--quiet", action="store_true", help="print no results; messages and errors still appear")
    parser.add_argument("--save", type=Path, metavar="DIR", help="write pictures and videos with their boxes drawn")
    parser.add_argument(
        "--labels",
        type=Path,
        metavar="DIR",
        help="make a data set of the images and what was found, to correct in a labelling tool",
    )
    parser.add_argument("--preview", action="store_true", help="serve a live page on 127.0.0.1:8000")
    parser.add_argument("--listen", type=checked(address), metavar="[HOST:]PORT", help="serve that page here instead")
    tracking_options.configure(parser)


def run(args: argparse.Namespace) -> int:
    tracking = tracking_options.is_wanted(args)
    written = [folder for folder in (args.save, args.labels, args.clips) if folder]
    sources = Sources(*args.sources, camera_size=args.camera_size, skip=written)
    detector = load_detector(args.model, args.conf, args.iou, args.threads, args.classes, args.delegate, args.tile)
    done = failures = 0

    def report(error: InputError) -> None:
        nonlocal failures
        log.error("error: %s", error)
        failures += 1

    with ExitStack() as stack:
        _stop_like_ctrl_c(stack)
        outputs: list[Callable[[Frame, Any], object]] = [*_outputs(args, sources, detector, stack)]
        results: Iterator[tuple[Frame, Detections]]
        if tracking:
            outputs += tracking_options.outputs(args, stack)
            results = tracking_options.results(args, detector, sources, report, stack)
        else:
            results = stack.enter_context(closing(detector.stream(sources, report)))
        try:
            for frame, found in results:
                for output in outputs:
                    output(frame, found)
                done += 1
                if done == args.frames:
                    break
        except KeyboardInterrupt:
            if not sources.cameras:  # For a camera, this is the usual way to end.
                raise
    if done:
        log.info("Ran on %s.%s", detector.backend.name, "".join(f" Results are in {folder}." for folder in written))
    return 1 if failures else 0


def _stop_like_ctrl_c(stack: ExitStack) -> None:
    """Close the outputs in good order when systemd stops a service, or when an ssh login drops without nohup."""
    if threading.current_thread() is threading.main_thread():
        for stop in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
            if signal.getsignal(stop) != signal.SIG_IGN:
                stack.callback(signal.signal, stop, signal.signal(stop, signal.default_int_handler))


def _outputs(args: argparse.Namespace, sources: Sources, detector: Detector, stack: ExitStack) -> list[Output]:
    outputs: list[Output] = []
    if not args.quiet:
        outputs.append(partial(_print_json, detector.conf) if args.json else _print_text)
    if sys.stderr.isatty() and not sys.stdout.isatty() and not sources.is_one_image:  # Or the results show progress.
        from tqdm import tqdm

        only_images = not sources.cameras and all(isinstance(each, Path) for each in sources.recordings)
        total = args.frames or (len(sources.recordings) if only_images else None)
        bar = stack.enter_context(tqdm(desc="Detecting", total=total, leave=False))
        outputs.append(lambda frame, found: bar.update())
    if args.preview or args.listen:
        from yolov1_edge.outputs.preview import preview

        outputs.append(stack.enter_context(preview(*args.listen or ())))
    if args.labels:
        from yolov1_tf.datasets.prelabelling import yolo_labels

        reported = [detector.class_names[class_id] for class_id in detector.decoder.groups.ids]
        outputs.append(stack.enter_context(yolo_labels(args.labels, sources, reported)))
    if args.save:
        from yolov1_edge.outputs.annotated import annotated

        outputs.append(stack.enter_context(annotated(args.save)))
    return outputs


def _print_json(conf: float, frame: Frame, found: Detections) -> None:
    sys.stdout.write(json.dumps({**frame.to_dict(), "conf": conf, **found.to_dict()}) + "\n")
    sys.stdout.flush()


def _print_text(frame: Frame, found: Detections) -> None:
    title = frame.source if frame.number is None else f"{frame.source}, frame {frame.number}"
    if frame.age is not None:
        title += f" ({1000 * frame.age:.0f} ms old, {frame.dropped} dropped)"
    print_detections(title, found)


def print_detections(title: object, found: Detections) -> None:
    boxes = (", ".join(f"{edge:.0f}" for edge in box) for box in found.xyxy.tolist())
    lines = [f"  {caption} at [{box}]" for caption, box in zip(found.captions, boxes)]
    print(f"{title}: {len(found)} {'object' if len(found) == 1 else 'objects'}", *lines, sep="\n", flush=True)
