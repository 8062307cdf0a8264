"""Small data sets, written file by file. Each annotation here is of one 猫 at BOX in a 100×80 image."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from yolov1_tf.datasets.reading import open_catalogs, read_split

BOX = [10, 20, 50, 40]
XML = """<annotation><filename>stale.jpg</filename><owner><name>Owner</name></owner>
<size><width>100</width><height>80</height></size>
<object><part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>
<name>猫</name>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>50</xmax><ymax>40</ymax></bndbox></object></annotation>"""
LINE = "0 0.3 0.375 0.4 0.25\n"
CSV = "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,100,80,猫,10,20,50,40\n"
CVAT_BOX = '<box label="猫" xtl="10" ytl="20" xbr="50" ybr="40"/>'


def cvat(shapes=CVAT_BOX, name="a.jpg", more=""):
    return f'<annotations>\n<image name="{name}" width="100" height="80" {more}>\n{shapes}</image></annotations>'


def labelme(*shapes):
    shapes = [
        {"label": "猫", "points": [[50, 40], [10, 20]], "shape_type": "rectangle", **each} for each in shapes or [{}]
    ]
    return json.dumps({"shapes": shapes, "imagePath": "..\\old\\a.jpg", "imageWidth": 100, "imageHeight": 80})


def createml(image_key="image", objects_key="annotations"):
    box = {"x": 30, "y": 30, "width": 40, "height": 20}
    return json.dumps([{image_key: "a.jpg", objects_key: [{"label": "猫", "coordinates": box}]}])


def edge_impulse(category=None):
    """Return bounding_boxes.labels, or with a `category`, info.labels."""
    boxes = [{"label": "猫", "x": 10, "y": 20, "width": 40, "height": 20}]
    if category:
        return json.dumps({"version": 1, "files": [{"path": "a.jpg", "category": category, "boundingBoxes": boxes}]})
    return json.dumps({"version": 1, "type": "bounding-box-labels", "boundingBoxes": {"a.jpg": boxes}})


def coco(file_name="a.jpg", image_id=7, **changes):
    entry = {"id": 1, "image_id": 7, "category_id": 90, "bbox": [10, 20, 40, 20], **changes}
    image = {"id": image_id, "file_name": file_name, "width": 100, "height": 80}
    return json.dumps({"images": [image], "annotations": [entry], "categories": [{"id": 90, "name": "猫"}]})


def make(files, root="data"):
    """Write a data set. A number stands for an image of noise from that seed."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            noise = np.random.default_rng(content).integers(0, 256, (8, 10, 3), np.uint8)
            Image.fromarray(noise).resize((100, 80)).save(path, "PNG")
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def read(*roots, split=None):
    return read_split(open_catalogs(roots), split)


def objects(dataset):
    """Return each image's [class, x0, y0, x1, y1], by its file name."""
    return {
        record.path.name: [[name, *box] for name, box in zip(record.names, record.xyxy.round(3).tolist())]
        for record in dataset.records
    }


def messages(dataset, kind):
    return "\n".join(problem.message for problem in dataset.problems if problem.kind == kind)
