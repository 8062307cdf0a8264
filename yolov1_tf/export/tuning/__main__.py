"""The process that `job.tune` starts. Its argument is a file that holds the job, and then the result."""

import pickle
import signal
import sys
from pathlib import Path

from yolov1_tf.models import framework

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent reports it.
    framework.keep_freed_memory()
    framework.start()
    import tensorflow as tf

    from yolov1_tf.export.tuning.twin import run

    tf.get_logger().setLevel("ERROR")
    file = Path(sys.argv[1])
    file.write_bytes(pickle.dumps(run(*pickle.loads(file.read_bytes()))))
