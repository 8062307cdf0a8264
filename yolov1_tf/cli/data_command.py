"""yolov1 data"""

from __future__ import annotations

import argparse
import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Sequence

from yolov1_edge.drawing import save_picture
from yolov1_edge.files import Names
from yolov1_tf.cli import add_command
from yolov1_tf.cli.options import checked, print_table
from yolov1_tf.datasets.checking import Findings, check_dataset, labelled_sheet
from yolov1_tf.datasets.download import ARCHIVES, download
from yolov1_tf.datasets.exporting import WRITABLE, export_dataset
from yolov1_tf.datasets.folder import NAMED_IN_MESSAGES
from yolov1_tf.datasets.reading import open_catalogs, read_split, report_problems
from yolov1_tf.datasets.record import Dataset, Problem
from yolov1_tf.parsing.values import number
from yolov1_tf.runs.folder import RUNS

log = logging.getLogger(__name__)

_NAMED_FILES = 100


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    check = add_command(actions, "check", "report what is in a data set and what is wrong with it")
    listing = add_command(actions, "list", "print each image's objects")
    export = add_command(actions, "export", "write a data set in another format")
    for action, function in ((check, _check), (listing, _list), (export, _export)):
        action.add_argument("data", nargs="+", metavar="DATA", help="a folder or data.yaml; several add up")
        action.add_argument("--split", help="the split to read (default: every image, once)")
        action.set_defaults(action=function)
    for action in (check, listing):
        action.add_argument("--json", action="store_true", help="print JSON")
    export.add_argument("--format", choices=WRITABLE, required=True, help="the format to write")
    export.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for images and labels")
    check.add_argument(
        "--grid",
        type=checked(number(int, 1)),
        default=16,
        help="cells a side, for the share of objects lost (default: 16)",
    )
    check.add_argument("--sheet", type=Path, metavar="FILE", help="the contact sheet (default: under runs/)")
    fetch = add_command(actions, "download", "get PASCAL VOC")
    fetch.add_argument("name", choices=ARCHIVES, help="the year to get")
    fetch.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="where VOCdevkit goes (default: here)")
    fetch.add_argument("--mirror", metavar="URL", help="a folder that holds the same archives")
    fetch.set_defaults(action=lambda args: print(download(args.name, args.out, args.mirror)))


def run(args: argparse.Namespace) -> int | None:
    return args.action(args)


def _list(args: argparse.Namespace) -> int:
    dataset = read_split(open_catalogs(args.data), args.split)
    for record in dataset.records:
        if args.json:
            print(json.dumps(record.to_dict()))
            continue
        print(f"{record.path}: {record.size_wh[0]}x{record.size_wh[1]}")
        for name, box, difficult in zip(record.names, record.xyxy, record.difficult):
            print(f"  {name} at [{', '.join(f'{edge:g}' for edge in box)}]{', difficult' if difficult else ''}")
    return _report(dataset)


def _export(args: argparse.Namespace) -> int:
    dataset = export_dataset(args.data, args.format, args.out, args.split)
    log.info("Wrote %d images and their labels.", len(dataset.records))
    print(args.out)
    return _report(dataset)


def _report(dataset: Dataset) -> int:
    """Say what was left out, and return the exit status."""
    report_problems(dataset.problems)
    return int(any(problem.kind == "image" for problem in dataset.problems))


def _check(args: argparse.Namespace) -> int:
    findings, dataset = check_dataset(args.data, args.split, (args.grid, args.grid))
    sheet = None
    if dataset.records:
        if args.sheet and args.sheet.resolve() in {record.path.resolve() for record in dataset.records}:
            args.usage_error("--sheet would overwrite one of the images")
        sheet = args.sheet or Names(RUNS).claim("contact-sheet", ".jpg")
        save_picture(labelled_sheet(dataset), sheet)
    if args.json:
        print(json.dumps({**asdict(findings), "contact_sheet": sheet and str(sheet)}))
    else:
        _print_findings(findings)
        _print_problems(dataset.problems)
        print(*findings.accounts.lines(), sep="\n")
        print(f"Contact sheet: {sheet}" if sheet else "No image is usable.")
    return int(any(problem.is_fault for problem in dataset.problems))


def _print_findings(findings: Findings) -> None:
    print(f"{findings.images} usable images, {findings.empty_images} of them without objects")
    print_table([("class", "objects"), *((name, str(count)) for name, count in findings.objects.items())])
    print(
        f"{findings.difficult} objects are marked as difficult or as a crowd. They are neither trained on nor scored."
    )
    for side, (low, middle, high) in findings.box_percentiles.items():
        print(f"A typical box has {middle:.1%} of its image's {side}. Nine in ten have from {low:.1%} to {high:.1%}.")
    columns, rows = findings.grid_wh
    print(f"A {columns}x{rows} grid with one object a cell cannot hold {findings.lost_to_grid:.1%} of the objects.")
    for first, second in findings.similar_names:
        print(f"Similar class names: '{first}' and '{second}'. If they are one class, rename one.")
    for shared in findings.shared_between_splits:
        print(f"Same photo in several splits: {shared}")


def _print_problems(problems: Sequence[Problem]) -> None:
    for problem in problems:
        print(problem)
        if len(problem.files) > NAMED_IN_MESSAGES:
            print(*(f"  {file}" for file in problem.files[:_NAMED_FILES]), sep="\n")
        if len(problem.files) > _NAMED_FILES:
            print(f"  and {len(problem.files) - _NAMED_FILES} more, which --json lists")
