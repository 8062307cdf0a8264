import base64
import io
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from labelled_scenes import A, B, detected, review_of, truth
from PIL import Image

from yolov1_tf.evaluation.advice import next_steps
from yolov1_tf.evaluation.pictures import Box, close_up
from yolov1_tf.evaluation.report import write_model_report, write_report

LEFT, RIGHT, SHIFTED = [0, 0, 40, 40], [50, 50, 90, 90], [20, 10, 60, 50]
FINE = truth(("dog", LEFT), ("cat", RIGHT))
SURE = detected((0.95, LEFT), (0.9, RIGHT, "cat"))


def test_each_kind_of_bad_label_is_suspected_and_good_ones_are_not():
    records = [FINE] * 20 + [
        truth(("cat", LEFT), ("cat", RIGHT)),
        truth(("cat", RIGHT)),
        truth(("dog", SHIFTED), ("cat", RIGHT)),
        truth(("cat", LEFT, True), ("cat", RIGHT)),
        truth(("unicorn", LEFT), ("cat", RIGHT)),
    ]
    review = review_of(records, [SURE] * len(records), known_classes=("cat", "dog"))
    reasons = {each.image: each.reason for each in review.suspects if each.likelihood > 0.1}
    assert reasons == {20: "wrong class", 21: "missing box", 22: "badly placed box"}
    listed = review.to_dict()["suspects"]
    assert [each["likelihood"] for each in listed] == sorted((each["likelihood"] for each in listed), reverse=True)
    swapped = next(each for each in listed if each["reason"] == "wrong class")
    assert (swapped["label"], swapped["detection"]["class"]) == ({"class": "cat", "xyxy": LEFT}, "dog")


def test_a_surer_detection_makes_a_likelier_suspect():
    found = [SURE] * 10 + [detected((0.9, RIGHT, "cat"), (score, LEFT)) for score in (0.8, 0.9)]
    review = review_of([FINE] * 10 + [truth(("cat", RIGHT))] * 2, found)
    assert [each.image for each in review.suspects] == [11, 10]


def test_the_first_step_addresses_the_most_mistakes():
    def first_step(record, found):
        return next_steps(review_of([FINE] * 50 + [record] * 30, [SURE] * 50 + [found] * 30))[0].title

    assert first_step(truth(("dog", A), ("cat", B)), detected()) == "Give small objects more pixels."
    assert first_step(truth(), detected((0.3, LEFT))).startswith("Detect with `--conf 0.6")
    assert first_step(truth(("cat", RIGHT)), SURE) == "Check the suspect labels."
    assert first_step(truth(("cat", RIGHT), ("cow", LEFT)), detected((0.9, RIGHT, "cat"))) == "Label more of cow."
    assert next_steps(review_of([truth()], [SURE]))[0].title == "Teach it what to ignore."
    assert first_step(truth(*[("dog", LEFT), ("cat", RIGHT)] * 9), detected()) == "Train more, on photos like these."
    assert first_step(FINE, SURE) == "Try it on photos with nothing to find."


def test_a_close_up_puts_the_box_on_its_object():
    pixels = np.zeros((1200, 2000, 3), np.uint8)
    pixels[1000:1100, 1800:1950] = 255
    Image.fromarray(pixels).save("frame.jpg")
    record = replace(truth(), path=Path("frame.jpg"), size_wh=(2000, 1200))
    picture = close_up(record, [Box(np.array([1800, 1000, 1950, 1100]), "guess")])
    shown = Image.open(io.BytesIO(base64.b64decode(picture.jpeg))).convert("L").point(lambda level: level > 128)
    assert np.abs(picture.boxes[0].xyxy - shown.getbbox()).max() <= 2
    assert picture.boxes[0].xyxy[2] - picture.boxes[0].xyxy[0] > picture.width / 2


def test_names_stay_text_and_the_page_needs_nothing_else():
    name = '"><script>`<b onclick=x>'
    Image.new("RGB", (100, 100)).save(f"{name}\udcff.jpg")
    records = [replace(truth((name, LEFT), ("cat", RIGHT), (name, A)), path=Path(f"{name}\udcff.jpg").absolute())] * 3
    found = [detected((0.9, RIGHT, name), (0.8, SHIFTED, name), (0.7, LEFT, name))] * 3
    write_report(review_of(records, found, name=name), "report.html")
    page, tags = Path("report.html").read_text(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert not any(tag == "script" or "onclick" in attributes for tag, attributes in tags)
    assert "&lt;script&gt;" in page
    assert str(Path.cwd()) not in page
    links = {attributes["href"] for _, attributes in tags if "href" in attributes}
    assert all(link.startswith("data:") or f'id="{link[1:]}"' in page for link in links)


def test_a_runs_page_has_a_bounded_number_of_pictures_and_ignores_unlabelled_classes():
    found = detected((0.9, RIGHT), (0.8, SHIFTED, "cat"), (0.7, LEFT, "person"))
    write_model_report("report.html", "run", [FINE] * 200, [found] * 200)
    page = Path("report.html").read_text()
    assert 36 <= len(re.findall("<image ", page)) <= 84
    assert "person" not in page
