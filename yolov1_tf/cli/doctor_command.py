"""yolov1 doctor"""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from yolov1_tf.device.diagnosis import diagnose
from yolov1_tf.device.installation import this_installation


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    system = this_installation()
    findings = diagnose(system)
    if args.json:
        facts = {**asdict(system), "processor": system.processor._asdict()}
        print(json.dumps({**facts, "findings": [finding._asdict() for finding in findings]}))
    else:
        print(system.processor)
        print(
            "Python {}.{}, {}-bit".format(*system.python, system.bits) + f", glibc {system.glibc}" * bool(system.glibc)
        )
        for name, state in {**system.versions, **system.working}.items():
            print(f"{name}: {'works, on ' * (name == 'detection')}{state}")
        for level, cause, fix in findings:
            print(f"\n{level}: {cause}\n  fix: {fix}")
        if not findings:
            print("\nNo problems found.")
    return int(any(finding.level == "error" for finding in findings))
