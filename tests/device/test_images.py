import io
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps, features

from yolov1_edge import InputError, ModelSpec, images, resizing
from yolov1_edge.images import read_image, to_pillow
from yolov1_edge.preprocessing import PAD_VALUE, preprocess
from yolov1_edge.resizing import resize, resize_bilinear

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def test_resize_by_hand():
    row = np.array([[0, 100]], np.uint8)[..., None].repeat(3, axis=2)
    assert resize_bilinear(row, 1, 4)[0, :, 0].tolist() == [0, 25, 75, 100]


@pytest.fixture(params=["OpenCV", "LiteRT", "numpy"])
def each_resizer(request, monkeypatch):
    if request.param != "OpenCV":
        monkeypatch.setattr(resizing, "opencv", lambda: None)
    if request.param == "numpy":
        monkeypatch.setattr(resizing, "_litert", lambda: None)
    if resizing.resizer() != request.param:
        pytest.skip(f"needs {request.param}")


def test_every_resizer_follows_the_definition(each_resizer):
    random = np.random.default_rng(0)
    pictures = [random.integers(0, 256, (*random.integers(1, 90, 2), 3), np.uint8) for _ in range(12)]

    def largest_difference(size):
        return max(np.abs(resize(each, *size).astype(int) - resize_bilinear(each, *size)).max() for each in pictures)

    with ThreadPoolExecutor(2) as pool:
        assert max(pool.map(largest_difference, [(7, 9), (7, 9), (24, 40), (64, 31), (1, 1)])) <= 1


def test_a_view_gives_what_its_copy_gives(each_resizer):
    four = np.random.default_rng(1).integers(0, 256, (24, 40, 4), np.uint8)
    views = [PIXELS[..., ::-1], PIXELS[::-1], PIXELS[3:, 5:30], PIXELS.swapaxes(0, 1), four[..., :3], four[..., 1:]]
    for view in (*views, four[..., 2::-1], four[2:9, 7:, :3], four[::-1, :, :3], four[1:-1, :, 1:]):
        resized = resize(view, 10, 13)
        assert resized.flags.c_contiguous
        np.testing.assert_array_equal(resized, resize(view.copy(), 10, 13))
        np.testing.assert_array_equal(np.asarray(to_pillow(view)), view)


def test_importing_changes_no_warning_filter():
    script = "import warnings, numpy, PIL.Image; before = warnings.filters[:]; import yolov1_edge; "
    subprocess.run([sys.executable, "-c", script + "assert warnings.filters == before"], check=True)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}])
def test_the_quick_jpeg_decode_gives_pillow_s_pixels_and_errors(options):
    def outcome(content, at_least_hw):
        try:
            return read_image(content, at_least_hw).pixels.tobytes()
        except InputError as error:
            return str(error)

    random, whole = np.random.default_rng(0), encoded(Image.fromarray(PIXELS), "JPEG", **options)
    assert read_image(whole, (24, 40)).pixels.strides[1] == 4  # It did take the quick way.
    contents = [whole, whole + b"trailer", *(whole[:-cut] for cut in (1, 2, 3, 200, 700))]
    for position in random.integers(200, len(whole), 60):  # Past the picture's size.
        contents.append(whole[:position] + random.bytes(2) + whole[position + 2 :])
    for content in contents:
        assert outcome(content, (24, 40)) == outcome(content, None)


@pytest.mark.parametrize("side", [8, 11, 30])
def test_a_reduced_jpeg_has_pillow_s_pixels(side):
    content = encoded(Image.fromarray(PIXELS).resize((91, 75)), "JPEG")
    expected = Image.open(io.BytesIO(content))
    expected.draft(None, (side, side))
    np.testing.assert_array_equal(read_image(content, (side, side)).pixels, np.asarray(expected))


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


@pytest.mark.parametrize(
    ("kind", "levels", "expected"),
    [
        ("PNG", np.array([0, 341, 1023], np.uint16), [0, 85, 255]),  # 10 bits.
        ("PNG", np.array([7950, 7990, 8150], np.uint16), [0, 51, 255]),  # A 14-bit thermal camera.
        ("TIFF", np.array([29000, 29400, 31000], np.uint16), [0, 51, 255]),  # Hundredths of a kelvin.
        ("TIFF", np.array([-100, 0, 400], np.int32), [0, 51, 255]),
        ("TIFF", np.array([0.2, 0.4, 0.8], np.float32), [51, 102, 204]),
        ("TIFF", np.array([np.nan, 20, 37], np.float32), [0, 0, 255]),  # Degrees.
        ("PNG", np.array([65535] * 3, np.uint16), [255] * 3),
    ],
)
def test_deep_grey_is_spread_over_eight_bits(kind, levels, expected):
    assert read_image(encoded(Image.fromarray(levels.repeat(4)[None]), kind)).pixels[0, ::4, 0].tolist() == expected


def test_a_stuck_pixel_does_not_flatten_a_thermal_image_and_a_lone_spot_shows():
    levels = np.full((100, 100), 8000, np.uint16)
    levels[0, 0] = 65535
    assert read_image(encoded(Image.fromarray(levels))).pixels[0, 0, 0] == 255
    levels[50:] = 8100
    assert read_image(encoded(Image.fromarray(levels))).pixels[[10, 90], 0, 0].tolist() == [0, 255]


@pytest.mark.parametrize("kind", ["png", "tif"])
@pytest.mark.parametrize("factor", [4, 257])
def test_deep_colour_keeps_its_low_bits(kind, factor):
    deep = PIXELS.astype(np.uint16) * factor
    if kind == "tif":
        content = pytest.importorskip("cv2").imencode(".tif", deep[..., ::-1])[1].tobytes()
    else:  # Pillow cannot write this.
        rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in deep))
        chunks = [b"IHDR\0\0\0\x28\0\0\0\x18\x10\2\0\0\0", b"IDAT" + rows, b"IEND"]
        parts = [(len(each) - 4).to_bytes(4, "big") + each + zlib.crc32(each).to_bytes(4, "big") for each in chunks]
        content = b"\x89PNG\r\n\x1a\n" + b"".join(parts)
    np.testing.assert_array_equal(read_image(content).pixels, PIXELS)


def test_avif_is_read_upright_or_the_message_says_what_to_install(tmp_path):
    path, exif = tmp_path / "a.avif", Image.Exif()
    exif[0x0112] = 6
    if "avif" in features.get_supported_modules():
        Image.new("RGB", (64, 48), "red").save(path, exif=exif)
        pixels, size_wh = read_image(path)
        assert size_wh == (48, 64)
        np.testing.assert_allclose(pixels[20, 20], (255, 0, 0), atol=4)
        path.write_bytes(path.read_bytes()[:-20])
    else:
        path.write_bytes(b"\0\0\0\x20ftypavif")
    with pytest.raises(InputError, match=r"a\.avif is (not a readable image|an AVIF image.*pillow>=11.3)"):
        read_image(path)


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
