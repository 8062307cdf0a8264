"""The part of `yolov1 detect` that tracks, counts and sends events. What it needs is imported only when asked for."""

from __future__ import annotations

import argparse
import logging
import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator

from yolov1_edge import Detector, Frame, InputError, Sources
from yolov1_tf.cli.options import checked, names
from yolov1_tf.parsing.values import number

if TYPE_CHECKING:
    from yolov1_edge.outputs.events import EventOutput
    from yolov1_edge.tracking import Tracked
    from yolov1_edge.tracking.regions import Region

log = logging.getLogger(__name__)

_FLAGS = ("track", "fps", "line", "zone", "anchor", "events", "clips", "webhook", "mqtt", "on")
_LINE_FORM, _ZONE_FORM = "NAME=X0,Y0,X1,Y1", "NAME=X0,Y0,X1,Y1,X2,Y2,..."


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tracking, counting and events", "Each of these turns on --track.").add_argument
    add("--track", action="store_true", help="give each object an id; a folder's images are then one video's frames")
    add("--fps", type=checked(number(float, 0.001, 1000)), metavar="N", help="those images' frame rate (default: 25)")
    add(
        "--line",
        type=_region,
        action="append",
        default=[],
        metavar=_LINE_FORM,
        help='count what crosses this line, in fractions of the frame; drawn from left to right, "in" is downward',
    )
    add(
        "--zone",
        type=lambda text: _region(text, is_zone=True),
        action="append",
        default=[],
        metavar=_ZONE_FORM,
        help="count what is inside this polygon, and time its stay",
    )
    add("--anchor", choices=("centre", "bottom"), help="the point of a box that is counted (default: centre)")
    add("--events", type=Path, metavar="FILE", help="add a line of JSON to this file for each event")
    add("--clips", type=Path, metavar="DIR", help="save a video around each event")
    add("--webhook", metavar="URL", help="POST each event to this address; env:NAME and @FILE work here too")
    add("--mqtt", metavar="URL", help="publish each event to mqtt://[USER:PASSWORD@]HOST[:PORT][/TOPIC]")
    add("--on", type=names, metavar="A,B", help="keep only these events, of appeared, crossed, entered and left")


def is_wanted(args: argparse.Namespace) -> bool:
    """Say whether any flag asks for tracking. Flags that do not fit together are refused, before any camera opens."""
    if all(getattr(args, flag) in (None, False, []) for flag in _FLAGS):
        return False
    from yolov1_edge.tracking import count, only_events

    try:
        only_events(count([], args.line + args.zone), args.on or ())
    except InputError as error:
        args.usage_error(str(error))
    for kind, flag in (("crossed", "line"), ("entered", "zone"), ("left", "zone")):
        if kind in (args.on or ()) and not getattr(args, flag):
            args.usage_error(f"The event '{kind}' never happens without a --{flag}. Add one.")
    return True


def results(
    args: argparse.Namespace,
    detector: Detector,
    sources: Sources,
    on_error: Callable[[InputError], None],
    stack: ExitStack,
) -> Iterator[tuple[Frame, Tracked]]:
    from yolov1_edge.tracking import count, only_events, track

    stream: Iterator[tuple[Frame, Tracked]] = stack.enter_context(closing(track(detector, sources, on_error, args.fps)))
    if args.line or args.zone:
        stream = count(stream, args.line + args.zone, args.anchor or "centre")
    return only_events(stream, args.on) if args.on else stream


def outputs(args: argparse.Namespace, stack: ExitStack) -> list[EventOutput]:
    chosen: list[EventOutput] = []
    if not args.quiet and not args.json:
        chosen.append(_print_events)
    if args.line or args.zone:
        chosen.append(_totals_at_the_end(stack))
    if args.webhook is not None:
        from yolov1_edge.outputs.webhook import webhook

        chosen.append(stack.enter_context(webhook(args.webhook)))
    if args.mqtt is not None:
        from yolov1_edge.outputs.mqtt import mqtt

        chosen.append(stack.enter_context(mqtt(args.mqtt)))
    if args.events:
        from yolov1_edge.outputs.events import event_file

        chosen.append(stack.enter_context(event_file(args.events)))
    if args.clips:
        from yolov1_edge.outputs.clips import clips

        chosen.append(stack.enter_context(clips(args.clips)))
    return chosen


def _region(text: str, is_zone: bool = False) -> Region:
    from yolov1_edge.tracking import Line, Zone

    name, _, coordinates = text.rpartition("=")
    try:
        numbers = [float(word) for word in re.split(r"[\s,]+", coordinates) if word]
    except ValueError:
        numbers = []
    if not name or not numbers or len(numbers) % 2 or not (is_zone or len(numbers) == 4):
        example = "yard=0,0.5,1,0.5,1,1,0,1" if is_zone else "door=0,0.5,1,0.5"
        raise argparse.ArgumentTypeError(
            f"expected {_ZONE_FORM if is_zone else _LINE_FORM}, as in {example}, not '{text}'"
        )
    points = list(zip(numbers[::2], numbers[1::2]))
    try:
        return Zone(name.strip(), points) if is_zone else Line(name.strip(), *points)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _print_events(frame: Frame, found: Tracked) -> None:
    for event in found.events:
        print(f"  {event}", flush=True)


def _totals_at_the_end(stack: ExitStack) -> EventOutput:
    from yolov1_edge.tracking.results import sequence_of

    latest: dict[str, Tracked] = {}

    def report() -> None:
        for sequence, found in latest.items():
            for total in found.totals():
                log.info("%s, %s", sequence, total)

    stack.callback(report)
    return lambda frame, found: latest.update({sequence_of(frame): found})
