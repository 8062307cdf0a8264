"""yolov1 pretrain"""

from __future__ import annotations

import argparse
import logging

from yolov1_tf.cli import train_command
from yolov1_tf.training.entry import pretrain_classifier

log = logging.getLogger(__name__)

_SETTINGS = (
    *("data", "val_split", "size", "batch_norm", "epochs", "minutes", "batch_size", "micro_batch"),
    *("learning_rate", "augment", "flip", "patience", "seed", "precision", "tensorboard"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Here --data is a folder of class folders. The defaults are size 224, 90 epochs and rate 0.04."
    train_command.configure(parser, _SETTINGS)


def run(args: argparse.Namespace) -> None:
    finished = pretrain_classifier(args.out, args.resume, train_command.chosen_options(args))
    print(finished.best)
    log.info("Next: yolov1 train --weights %s --data DATA", finished.path)
