"""Where the process of the `yolov1` command starts."""

from __future__ import annotations

import gc
import sys


def start() -> int:
    # Modules live until the end. Searching them for garbage, now and at exit, would add a fifth to one photo's time.
    gc.disable()
    from yolov1_tf.cli import main

    gc.freeze()
    gc.enable()
    return main()


if __name__ == "__main__":
    sys.exit(start())
