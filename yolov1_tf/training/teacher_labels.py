"""`--unlabelled`: photos that the teacher labels, so that a small model can learn from more than people labelled."""

from __future__ import annotations

import logging
from dataclasses import replace

from yolov1_edge.detections import Detections
from yolov1_edge.detector import Detector
from yolov1_tf.datasets.duplicates import duplicate_groups
from yolov1_tf.datasets.reading import catalog_photos, read_split, report_problems
from yolov1_tf.datasets.record import Dataset, Record
from yolov1_tf.datasets.seen import Seen
from yolov1_tf.datasets.splitting import decode_all
from yolov1_tf.evaluation.scoring import detect_all
from yolov1_tf.models.network import KerasBackend, Network
from yolov1_tf.training.inputs.balancing import mark_small_objects
from yolov1_tf.training.job import Job

log = logging.getLogger(__name__)

# A box that scores between these may or may not be an object, so it is taught as neither.
UNSURE, SURE = 0.2, 0.45


def with_teacher_labels(job: Job, teacher: Network) -> Job:
    """Add the unlabelled photos to the training images. They are never validated on."""
    catalogs = [catalog_photos(folder) for folder in job.settings.unlabelled]
    labelled = Dataset([*job.data.records, *job.validation.records])
    everything, thumbnails = decode_all(labelled + read_split(catalogs))
    report_problems(everything.problems)
    groups = duplicate_groups(everything.records, thumbnails)
    labelled_groups = {groups[record.path] for record in labelled.records}
    photos = [record for record in everything.records if groups[record.path] not in labelled_groups]
    copies = len(everything.records) - len(labelled.records) - len(photos)

    detector = Detector(KerasBackend(teacher), UNSURE, classes=job.data.class_names)
    records = mark_small_objects(list(map(_labelled, photos, detect_all(detector, photos))), job.settings.min_size)
    log.info(
        "The teacher found %d objects in %d unlabelled photos. %d others are copies of labelled images, and not used.",
        *(sum(len(record.countable_names) for record in records), len(records), copies),
    )
    seen = job.seen | Seen.of_files([record.path for record in records])
    return replace(job, data=job.data + Dataset(records), seen=seen, catalogs=[*job.catalogs, *catalogs])


def _labelled(photo: Record, found: Detections) -> Record:
    names = tuple(found.class_name.tolist())
    return replace(photo, xyxy=found.xyxy.astype(float), names=names, difficult=found.confidence < SURE)
