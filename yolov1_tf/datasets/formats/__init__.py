"""One file for each format of labels.

Each has `scan(folder)`, which returns a `Scan`. One that `yolov1 data export` can write also has `write(export)`.
"""

from importlib import import_module

# Where two formats agree about an image, the earlier one's exact coordinates are used.
FORMATS = {
    name: import_module(f"{__name__}.{name}")
    for name in (
        "voc",
        "coco",
        "cvat",
        "labelme",
        "createml",
        "edge_impulse",
        "tensorflow_csv",
        "yolo",
    )
}
