import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from yolov1_edge import InputError, ModelSpec, images
from yolov1_edge.images import read_image
from yolov1_edge.preprocessing import PAD_VALUE, preprocess, resize, resize_bilinear

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def test_resize_by_hand():
    row = np.array([[0, 100]], np.uint8)[..., None].repeat(3, axis=2)
    assert resize_bilinear(row, 1, 4)[0, :, 0].tolist() == [0, 25, 75, 100]


@pytest.mark.parametrize("size", [(7, 9), (24, 40), (12, 20), (64, 31), (1, 1)])
def test_opencv_follows_the_definition(size):
    pytest.importorskip("cv2")
    assert np.abs(resize(PIXELS, *size).astype(int) - resize_bilinear(PIXELS, *size)).max() <= 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_agrees_with_pillow(orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(Image.fromarray(PIXELS), kind, exif=exif)
    # Old releases of Pillow turn a TIFF twice here, so a PNG stands in for it.
    reference = encoded(Image.fromarray(PIXELS), exif=exif) if kind == "TIFF" else content
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(reference)))
    picture = read_image(content)
    np.testing.assert_array_equal(picture.pixels, np.asarray(expected))
    assert picture.size_wh == expected.size


@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "PNG"), ("LA", "PNG"), ("P", "PNG"), ("RGBA", "PNG"), ("CMYK", "TIFF")]
)
def test_other_modes_become_the_same_rgb(mode, kind):
    grey = Image.fromarray(PIXELS[..., 0])
    np.testing.assert_array_equal(read_image(encoded(grey.convert(mode), kind)).pixels, PIXELS[..., [0, 0, 0]])


def test_sixteen_bits_are_scaled_not_clipped():
    deep = Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_image(encoded(deep)).pixels, PIXELS[..., [0, 0, 0]])


def test_heic(tmp_path):
    pytest.importorskip("pillow_heif").from_pillow(Image.new("RGB", (64, 48), "red")).save(tmp_path / "a.HEIC")
    pixels, size_wh = read_image(tmp_path / "a.HEIC")
    assert size_wh == (64, 48)
    np.testing.assert_allclose(pixels[20, 20], (255, 0, 0), atol=4)


def test_a_reduced_decode_keeps_the_true_size():
    picture = read_image(encoded(Image.new("RGB", (1600, 800)), "JPEG"), (200, 100))
    assert (picture.pixels.shape, picture.size_wh) == ((200, 400, 3), (1600, 800))


def test_letterbox_maps_boxes_there_and_back():
    spec = ModelSpec("test", ("a",), (32, 32), (2, 2), 1, resize="letterbox")
    pixels, placement = preprocess(np.zeros((19, 64, 3), np.uint8), spec)
    assert np.flatnonzero(pixels[:, 0, 0] != PAD_VALUE).tolist() == list(range(11, 21))
    whole = np.array([[0.0, 0, 64, 19]])
    np.testing.assert_allclose(placement.to_input(whole), [[0, 11 / 32, 1, 21 / 32]])
    np.testing.assert_allclose(placement.to_image(placement.to_input(whole)), whole)


@pytest.mark.parametrize("bad", [PIXELS / 255, PIXELS[..., 0], PIXELS[None], PIXELS[:0], None, b"", b"not an image"])
def test_bad_images_are_refused(bad):
    with pytest.raises(InputError):
        read_image(bad)


def test_a_cut_off_file_is_named(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(encoded(Image.fromarray(PIXELS), "JPEG")[:-200])
    with pytest.raises(InputError, match=r"cut\.jpg is not a readable image"):
        read_image(tmp_path / "cut.jpg")


def test_too_many_pixels_are_refused(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(InputError, match="megapixels"):
        read_image(encoded(Image.fromarray(PIXELS)))
