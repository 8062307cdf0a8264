"""yolov1 detect"""

from __future__ import annotations

import argparse
import json
import logging
from pathlib import Path

from yolov1_edge.detections import Detections
from yolov1_edge.errors import InputError, unknown_name
from yolov1_edge.parallel import ordered_map
from yolov1_edge.sources import find_images, output_names
from yolov1_tf.cli.options import add_detector_options, checked
from yolov1_tf.loading import load_detector
from yolov1_tf.values import number

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="an image, a folder or a glob")
    add_detector_options(parser)
    parser.add_argument("--classes", metavar="A,B", help="report only these classes")
    parser.add_argument("--threads", type=checked(number(int, 1, 256)), help="default: one a core, up to 4")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each image")
    parser.add_argument("--save", type=Path, metavar="DIR", help="write the images with their boxes drawn")


def run(args: argparse.Namespace) -> int:
    images = find_images(args.sources, skip=args.save)
    if (
        args.save
        and args.save.is_dir()
        and any(Path(each).resolve() in args.save.resolve().parents for each in args.sources)
    ):
        log.info("Not reading %s, since the pictures go there.", args.save)
    targets = output_names(images, args.save) if args.save else {}
    detector = load_detector(args.model, args.conf, args.iou, args.threads)
    wanted = [name.strip() for name in (args.classes or "").split(",") if name.strip()]
    for name in wanted:
        if name not in detector.spec.class_names:
            raise unknown_name("class", name, detector.spec.class_names)

    def process(image: Path) -> Detections | InputError:
        try:
            found = detector(image)
            if wanted:
                found = found[[index for index, each in enumerate(found) if each.class_name in wanted]]
            if targets:
                from yolov1_edge.drawing import save_picture

                save_picture(found.draw(image), targets[image])
        except InputError as error:
            return error
        return found

    failures = 0
    for image, found in zip(images, ordered_map(process, images, args.threads or 0)):
        if isinstance(found, InputError):
            log.error("error: %s", found)
            failures += 1
        elif args.json:
            print(json.dumps({"source": str(image), **found.to_dict()}))
        else:
            print_detections(image, found)
    if targets and failures < len(images):
        log.info("Pictures are in %s", args.save)
    return 1 if failures else 0


def print_detections(image: Path, found: Detections) -> None:
    print(f"{image}: {len(found)} {'object' if len(found) == 1 else 'objects'}")
    for box, score, _, name in found:
        print(f"  {name} {score:.2f} at [{', '.join(f'{edge:.0f}' for edge in box)}]")
