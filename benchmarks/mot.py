"""MOT15 sequences, and TrackEval's scores for a tracker's results on them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np
from trackeval.metrics import HOTA, Identity

from yolov1_edge.boxes import pairwise_iou

# Frames a second, from the MOT15 paper (Leal-Taixé et al., 2015). The folders do not say.
RATES = {"TUD": 25, "PETS09": 7, "ETH": 14, "ADL": 30, "KITTI": 10, "Venice": 30}


class Objects(NamedTuple):
    """One frame's boxes and their ids."""

    xyxy: np.ndarray
    ids: np.ndarray


class Video(NamedTuple):
    name: str
    rate: float
    images: list[Path]
    truth: list[Objects]


def read_video(folder: Path) -> Video:
    images = sorted((folder / "img1").glob("*.jpg"))
    rows = np.loadtxt(folder / "gt" / "gt.txt", delimiter=",")
    rows = rows[rows[:, 6] != 0]  # TrackEval leaves these out of MOT15 too.
    corners = rows[:, 2:4] - 1  # MOT counts pixels from 1.
    xyxy, ids = np.concatenate([corners, corners + rows[:, 4:6]], axis=1), rows[:, 1].astype(int)
    frames = (rows[:, 0] == number for number in range(1, len(images) + 1))
    truth = [Objects(xyxy[in_frame], ids[in_frame]) for in_frame in frames]
    return Video(folder.name, RATES[folder.name.partition("-")[0]], images, truth)


def score(truth: Sequence[Objects], results: Sequence[Objects]) -> dict[str, float]:
    """Return IDF1 and HOTA, out of 100."""
    data: dict[str, object] = {"similarity_scores": [pairwise_iou(a.xyxy, b.xyxy) for a, b in zip(truth, results)]}
    for side, frames in (("gt", truth), ("tracker", results)):
        every_id = np.concatenate([frame.ids for frame in frames])
        distinct = np.unique(every_id)
        data[f"{side}_ids"] = [np.searchsorted(distinct, frame.ids) for frame in frames]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(distinct), len(every_id)
    idf1 = Identity({"PRINT_CONFIG": False}).eval_sequence(data)["IDF1"]
    hota = HOTA().eval_sequence(data)["HOTA"].mean()
    return {"IDF1": round(100 * float(idf1), 1), "HOTA": round(100 * float(hota), 1)}


def true_crossings(truth: Sequence[Objects], x: float) -> tuple[int, int]:
    """Return how often a true box's centre passes the column `x` to the left, and how often to the right."""
    was_left: dict[int, bool] = {}
    moves = []
    for xyxy, ids in truth:
        for id_, is_left in zip(ids.tolist(), (xyxy[:, 0::2].mean(axis=1) < x).tolist()):
            moves.append((was_left.get(id_, is_left), is_left))
            was_left[id_] = is_left
    return moves.count((False, True)), moves.count((True, False))
