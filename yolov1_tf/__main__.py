import sys

from yolov1_tf.cli import main

sys.exit(main())
