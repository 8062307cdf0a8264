import json
import subprocess
import sys
from pathlib import Path

from PIL import Image

from yolov1_tf.datasets.reading import open_catalogs, read_split

SCRIPT = Path(__file__).resolve().parents[1] / "pretraining/coco_subset.py"


def test_a_resized_coco_image_gets_its_boxes_of_vocs_classes():
    def item(category, crowd=0):
        return {"image_id": 7, "category_id": category, "bbox": [40, 10, 80, 50], "iscrowd": crowd}

    instances = {
        "categories": [{"id": 63, "name": "couch"}, {"id": 24, "name": "zebra"}],
        "images": [{"id": 7, "width": 400, "height": 100}, {"id": 8, "width": 9, "height": 9}],
        "annotations": [item(63), item(24), item(63, crowd=1)],
    }
    Path("instances.json").write_text(json.dumps(instances))
    Path("images").mkdir()
    Image.new("RGB", (100, 100)).save("images/COCO_train2014_000000000007.jpg")
    subprocess.check_call([sys.executable, SCRIPT, "instances.json", "--images", "images", "--out", "out"])
    (record,) = read_split(open_catalogs("out")).records
    assert (record.names, record.xyxy.round(3).tolist()) == (("sofa",), [[10, 10, 30, 60]])
