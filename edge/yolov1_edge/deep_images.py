"""Images with more than 8 bits a sample, as thermal, industrial and scientific cameras write them."""

from __future__ import annotations

import numpy as np

_OUTLIERS = 0.1  # The percentage of samples at each end that may be dead or stuck pixels.
_SAMPLED_SIDE = 512


def to_eight_bits(samples: np.ndarray) -> np.ndarray:
    """Map 16-bit or floating-point samples to uint8.

    An ordinary picture uses much of its type's range, which is 0 to 65535 or 0 to 1, and keeps its brightness.
    Anything else would come out black or flat, such as 10-bit data in a 16-bit file, or temperatures.
    There, the image's darkest level becomes black and its brightest white.
    """
    white = 1.0 if samples.dtype.kind == "f" else 65535.0
    low, high = _used_range(samples)
    fits = low >= 0 and high <= white
    if low == high or (fits and high - low >= white / 4):
        low, high = 0.0, white
    scaled = (samples.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low))
    return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255)).astype(np.uint8)


def _used_range(samples: np.ndarray) -> tuple[float, float]:
    step = max(1, min(samples.shape[:2]) // _SAMPLED_SIDE)
    for levels, outliers in ((samples[::step, ::step], _OUTLIERS), (samples, 0)):
        finite = levels[np.isfinite(levels)]
        low, high = np.percentile(finite, (outliers, 100 - outliers)) if finite.size else (0, 0)
        if low < high:  # Or else the few outliers are all that the image shows.
            break
    return float(low), float(high)
