import io
import os
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from uvea.images import ImageError, as_image, open_image, read_image, read_mask
from uvea.images.errors import MAX_FRAMES


def encoded(pixels, kind, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, kind, **options)
    return stream.getvalue()


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def upright(pixels, orientation):
    picture = Image.fromarray(pixels)
    picture.getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(picture))


def refusal(path):
    with pytest.raises(ImageError) as caught:
        read_image(path)
    assert str(path) in str(caught.value)
    return caught.value


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP"])
@pytest.mark.parametrize("name", ["no extension", "WRONG.JPG"])
def test_the_content_decides_the_format(tmp_path, photo, kind, name):
    (tmp_path / name).write_bytes(encoded(photo, kind))
    image = read_image(tmp_path / name)
    assert np.array_equal(image.pixels, photo)
    assert image.size_px == (120, 96)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_come_upright(tmp_path, photo, kind, orientation):
    (tmp_path / "a").write_bytes(encoded(photo, kind, exif=oriented(orientation)))
    stored = np.asarray(Image.open(io.BytesIO(encoded(photo, kind))))
    image = read_image(tmp_path / "a")
    assert distance(image.pixels, upright(stored, orientation)) < 0.1
    assert image.size_px == image.pixels.shape[1::-1]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_reduced_jpeg_keeps_its_coordinates(tmp_path, orientation):
    y, x = np.mgrid[:401, :523]  # sides that 8 does not divide
    spot = (255 * np.exp(-((x - 410.3) ** 2 + (y - 290.6) ** 2) / 800)).astype(np.uint8)
    (tmp_path / "a.jpg").write_bytes(encoded(spot, "JPEG", quality=98, exif=oriented(orientation)))

    def centre(grey):
        moments = cv2.moments(np.maximum(grey, 10.0) - 10)
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"]

    image = read_image(tmp_path / "a.jpg", min_side_px=50)
    assert min(image.pixels.shape[:2]) == 51
    found = centre(image.pixels[..., 0])
    assert image.to_input_px(found) == pytest.approx(centre(upright(spot, orientation)), abs=0.2)
    assert image.from_input_px(image.to_input_px(found)) == pytest.approx(found)


@pytest.mark.parametrize(("min_side_px", "height"), [(None, 96), (49, 96), (48, 48), (24, 24), (1, 12)])
def test_reduction_stops_at_the_side_asked_for(tmp_path, photo, min_side_px, height):
    (tmp_path / "a.jpg").write_bytes(encoded(photo, "JPEG"))
    assert read_image(tmp_path / "a.jpg", min_side_px=min_side_px).pixels.shape[0] == height


@pytest.mark.parametrize("white", [1023, 4095, 16383, 65535])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_deep_pictures_keep_their_brightness(tmp_path, photo, white, grey, suffix):
    expected = photo[..., [0, 0, 0]] if grey else photo
    deep = np.rint(expected * (white / 255)).astype(np.uint16)
    cv2.imwrite(tmp_path / f"a{suffix}", deep[..., 0] if grey else deep[..., ::-1])
    assert np.array_equal(read_image(tmp_path / f"a{suffix}").pixels, expected)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_deep_tiff_pages_in_any_layout(tmp_path, photo, planar, orientation, compression):
    pages = np.stack([photo, photo[::-1]]).astype(np.uint16) * 257
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.moveaxis(pages, -1, 1) if planar else pages,
        photometric="rgb",
        planarconfig="separate" if planar else "contig",
        byteorder=">",
        compression=compression,
        extratags=[(0x0112, "H", 1, orientation, False)],
    )
    with open_image(tmp_path / "a.tif") as source:
        assert source.frames == 2
        assert np.array_equal(source.read(1).pixels, upright(photo[::-1], orientation))
        assert np.array_equal(source.read(0).pixels, upright(photo, orientation))
        with pytest.raises(ImageError, match="no frame 2"):
            source.read(2)


def test_a_hot_pixel_does_not_darken_twelve_bits(tmp_path, photo):
    deep = np.rint(photo[..., ::-1] * (4095 / 255)).astype(np.uint16)
    deep[0, 0] = 65535
    cv2.imwrite(tmp_path / "a.png", deep)
    assert np.array_equal(read_image(tmp_path / "a.png").pixels[1:], photo[1:])


def test_hidden_colour_stays_hidden(tmp_path, photo):
    alpha = np.full(photo.shape[:2], 255, np.uint8)
    alpha[:, 60:] = 0
    (tmp_path / "a.png").write_bytes(encoded(np.dstack([photo, alpha]), "PNG"))
    assert np.array_equal(read_image(tmp_path / "a.png").pixels, photo * (alpha[..., None] > 0))


@pytest.mark.parametrize(("mode", "kind"), [("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF")])
def test_other_colour_modes(tmp_path, photo, mode, kind):
    Image.fromarray(photo).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "a", kind)
    assert distance(read_image(tmp_path / "a").pixels, photo) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
@settings(max_examples=15, deadline=None, derandomize=True)
@given(share=st.floats(0, 0.97))
def test_a_file_cut_anywhere_fails(tmp_path_factory, photo, kind, share):
    path, whole = tmp_path_factory.getbasetemp() / f"cut.{kind}", encoded(photo, kind)
    path.write_bytes(whole[: int(share * len(whole))])
    assert refusal(path).status == "failed"


@pytest.mark.parametrize("tail", [b"\xff\xd9", bytes(9000)], ids=["closed early", "filled with zeros"])
def test_a_jpeg_that_pillow_would_complete_with_made_up_pixels_fails(tmp_path, photo, tail):
    whole = encoded(photo, "JPEG", quality=95)
    (tmp_path / "a.jpg").write_bytes(whole[: len(whole) // 2] + tail)
    assert refusal(tmp_path / "a.jpg").status == "failed"


def test_a_camera_s_padding_is_no_damage(tmp_path, photo):
    whole = encoded(photo, "JPEG", quality=95)
    (tmp_path / "a.jpg").write_bytes(whole[:-2] + bytes(40) + whole[-2:] + b"trailer")
    assert distance(read_image(tmp_path / "a.jpg").pixels, photo) < 3
    assert read_image(tmp_path / "a.jpg", min_side_px=48).pixels.shape == (48, 60, 3)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from(["JPEG", "PNG", "TIFF", "BMP"]),
    changes=st.dictionaries(st.integers(0, 200), st.integers(0, 255), min_size=1, max_size=3),
)
def test_a_garbled_header_gives_an_image_or_an_image_error(tmp_path_factory, photo, kind, changes):
    content, path = bytearray(encoded(photo[40:56, 40:56], kind)), tmp_path_factory.getbasetemp() / "garbled"
    for position, value in changes.items():
        content[position] = value
    path.write_bytes(content)
    try:
        pixels = read_image(path).pixels
    except ImageError as error:
        assert error.reason
    else:
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


@pytest.mark.parametrize(
    ("name", "content", "status"),
    [
        ("notes.txt", b"BMI,age\n24,61\n24,61\n", "skipped"),
        ("._a.jpg", b"\0\5\x16\7" + bytes(99), "skipped"),
        ("a.bin", b"\x08\0\0\0" + bytes(range(256)), "skipped"),
        ("empty.JPG", b"", "failed"),
        ("error page.png", b"<html>404</html>", "failed"),
    ],
)
def test_files_that_are_no_images(tmp_path, name, content, status):
    (tmp_path / name).write_bytes(content)
    assert refusal(tmp_path / name).status == status


@pytest.mark.skipif(sys.platform == "win32", reason="needs pipes and links")
def test_pipes_and_dead_links(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "dead.jpg").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to("loop")
    statuses = [refusal(tmp_path / name).status for name in ("pipe.jpg", "dead.jpg", "loop", "absent")]
    assert statuses == ["skipped", "failed", "skipped", "failed"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_files_past_the_limits_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    png = bytearray(encoded(np.zeros((8, 8, 3), np.uint8), "PNG"))
    for side in (9000, 60000):  # either side of Pillow's own limit
        png[16:24] = struct.pack(">II", side, side)
        png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
        (tmp_path / f"{side}.png").write_bytes(png)
    tifffile.imwrite(tmp_path / "pages.tif", np.zeros((MAX_FRAMES + 1, 2, 2), np.uint8))
    with (tmp_path / "long.jpg").open("wb") as stream:
        stream.write(encoded(np.zeros((8, 8), np.uint8), "JPEG"))
        stream.truncate(2**31)
    script = """
import resource, sys
from uvea.images import ImageError, read_image
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
with open("/proc/self/statm") as memory:
    cap = int(memory.read().split()[0]) * resource.getpagesize() + 100 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        read_image(path)
    except ImageError as error:
        print(error.reason)
"""
    done = subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.stdout.count("past the limit") == 4, done


@pytest.mark.parametrize(
    "convert",
    [
        lambda rgb: rgb / 255,
        lambda rgb: rgb.astype(np.float32),
        lambda rgb: rgb.astype(np.int64),
        lambda rgb: rgb.astype(np.uint16) * 257,
        lambda rgb: np.dstack([rgb / 255, np.ones(rgb.shape[:2])]),
        lambda rgb: np.asfortranarray(rgb),
    ],
)
def test_arrays_of_any_type_give_the_same_picture(photo, convert):
    pixels = as_image(convert(photo)).pixels
    assert np.array_equal(pixels, photo)
    assert pixels.flags.c_contiguous


@pytest.mark.parametrize("shape", [(5,), (3, 40, 40), (0, 4), (2, 4, 4, 3)])
def test_arrays_that_are_no_images(shape):
    with pytest.raises(ImageError, match="is no image"):
        as_image(np.zeros(shape))


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16"])
def test_masks_keep_their_labels(tmp_path, mode):
    labels = np.array([[0, 1, 2], [4, 128, 255]], np.uint8)
    mask = Image.fromarray(labels).convert(mode)
    if mode == "P":
        mask.putpalette(np.random.default_rng(0).integers(0, 256, 768, np.uint8).tobytes())
    mask.save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png"), labels)
