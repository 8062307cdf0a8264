"""A .keras file at half the size, for the models that every install carries.

python -m yolov1_tf.models.packing RUN/last.keras yolov1_tf/models/weights/NAME.keras
"""

from __future__ import annotations

import io
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np

from yolov1_edge.atomic import replacing
from yolov1_edge.spec import SPEC_NAME, ModelSpec


def pack(source: Path, target: Path) -> None:
    """Store the kernels as float16. Keras widens them again as it loads."""
    spec = ModelSpec.read(source)
    with replacing(target) as draft:
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                if name != SPEC_NAME:
                    new.writestr(name, _halved(old.read(name)) if name.endswith(".h5") else old.read(name))
        spec.append_to(draft)


def _halved(content: bytes) -> bytes:
    result = io.BytesIO()
    with h5py.File(io.BytesIO(content)) as old, h5py.File(result, "w") as new:

        def copy(name: str, item: h5py.Group | h5py.Dataset) -> None:
            if isinstance(item, h5py.Group):
                new.require_group(name).attrs.update(item.attrs)
            else:
                new[name] = item[()].astype(np.float16) if item.ndim > 1 else item[()]

        old.visititems(copy)
    return result.getvalue()


if __name__ == "__main__":
    pack(*map(Path, sys.argv[1:]))
