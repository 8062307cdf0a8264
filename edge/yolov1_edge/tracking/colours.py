"""What a box looks like, in twelve numbers: enough to tell a red coat from a blue one when they pass each other."""

from __future__ import annotations

import numpy as np

_BANDS, _ROWS_A_BAND = 4, 2
NO_COLOURS = [0.0] * (3 * _BANDS)
_DOWN = np.linspace(0.18, 0.8, _BANDS * _ROWS_A_BAND)
_ACROSS = np.linspace(0.3, 0.7, 4)  # A box's sides are mostly background.
_HUE_WEIGHT = 5  # Shadows change the brightness more than the hue.
_USUAL_CHANGE = 48  # In levels of 255, between two frames of one object.


def _matrices() -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix that takes xyxy to the rows and columns to look at, and one that takes their pixels to bands."""
    to_points = np.zeros((4, len(_DOWN) + len(_ACROSS)))
    to_points[[1, 3], : len(_DOWN)] = 1 - _DOWN, _DOWN
    to_points[[0, 2], len(_DOWN) :] = 1 - _ACROSS, _ACROSS
    points_a_band = _ROWS_A_BAND * len(_ACROSS)
    band_means = np.repeat(np.eye(_BANDS), points_a_band, axis=0) / points_a_band
    brightness = np.full((3, 3), 1 / 3)
    weighted = (brightness + _HUE_WEIGHT * (np.eye(3) - brightness)) / _USUAL_CHANGE
    return to_points.astype(np.float32), np.kron(band_means, weighted).astype(np.float32)


_TO_POINTS, _TO_BANDS = _matrices()


def box_colours(pixels: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Return (n, 12): the mean colours of four bands from each box's top to its bottom."""
    points = xyxy.dot(_TO_POINTS).astype(np.intp)
    rows, columns = points[:, : len(_DOWN), None], points[:, None, len(_DOWN) :]
    height, width, _ = pixels.shape
    # A caller's own boxes may reach beyond the frame. Either way, they then get some pixel of it.
    if pixels.flags.c_contiguous:  # This is several times faster.
        samples = pixels.reshape(-1, 3).take(rows * width + columns, axis=0, mode="clip")
    else:
        samples = pixels[rows % height, columns % width]
    return samples.reshape(len(xyxy), len(_TO_BANDS)).astype(np.float32).dot(_TO_BANDS)
