import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from dmsm.data.folders import list_photos
from dmsm.data.images import load_image, load_pixels, thumbnail
from dmsm.errors import UnreadableImage

T = Image.Transpose
VIEW = Image.fromarray(np.uint8([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [230] * 3]]))
VIEW = VIEW.resize((96, 64), Image.Resampling.NEAREST)
# How a camera stores the view under each EXIF orientation.
STORED = [None, T.FLIP_LEFT_RIGHT, T.ROTATE_180, T.FLIP_TOP_BOTTOM]
STORED += [T.TRANSPOSE, T.ROTATE_90, T.TRANSVERSE, T.ROTATE_270]


def gap(first, second):
    return abs(load_pixels(first, 16).astype(int) - load_pixels(second, 16)).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_upright(tmp_path, orientation, suffix):
    turn, exif = STORED[orientation - 1], Image.Exif()
    exif[0x0112] = orientation
    stored = VIEW if turn is None else VIEW.transpose(turn)
    stored.save(path := tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert gap(path, VIEW) < 8
    assert load_image(path, 64).size == VIEW.size


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "a.JPG"), ("P", "a.Gif"), ("RGBA", "a.bmp")])
def test_other_colour_modes_look_the_same(tmp_path, mode, name):
    VIEW.convert(mode).save(tmp_path / name)
    assert list_photos(tmp_path) == [name]
    assert gap(tmp_path / name, VIEW) < 8


@pytest.mark.parametrize(
    ("scale", "kind", "name"), [(257, np.uint16, "a.png"), (1 / 255, np.float32, "a.tif")]
)
def test_deep_greys_are_scaled_and_not_clipped(tmp_path, scale, kind, name):
    grey = VIEW.convert("L")
    Image.fromarray((np.asarray(grey, float) * scale).astype(kind)).save(tmp_path / name)
    assert gap(tmp_path / name, grey) < 2


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_shows_white(tmp_path, mode):
    Image.new(mode, (8, 8)).save(tmp_path / "a.png", **{"transparency": 0} if mode == "P" else {})
    assert load_pixels(tmp_path / "a.png", 4).min() == 255


def test_an_animation_shows_its_first_frame(tmp_path):
    VIEW.save(tmp_path / "a.webp", save_all=True, append_images=[Image.new("RGB", VIEW.size)])
    assert gap(tmp_path / "a.webp", VIEW) < 8


def test_a_photo_under_the_wrong_extension_still_opens(tmp_path):
    VIEW.save(tmp_path / "a.jpg", "PNG")
    assert gap(tmp_path / "a.jpg", VIEW) == 0


def test_a_200_megapixel_jpeg_is_decoded_small(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "big.jpg")
    image = load_image(tmp_path / "big.jpg", 224)
    assert max(image.size) < 1000
    assert image.getpixel((5, 5)) == (90, 90, 90)


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    VIEW.save(path := tmp_path / "a.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 12000, 12000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(UnreadableImage, match="limit"):
        load_image(path, 224)


def test_a_thumbnail_carries_no_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "SecretCamera"
    VIEW.save(tmp_path / "a.jpg", exif=exif, comment="SecretNote")
    assert b"Secret" not in thumbnail(tmp_path / "a.jpg", 64)


def test_real_awkward_files_open_and_agree(real_data):
    folder = real_data / "awkward-images"
    for name in list_photos(folder):
        assert load_pixels(folder / name, 224).std() > 5, name
    views = sorted((folder / "orientation").iterdir())
    assert max(gap(views[0], view) for view in views) < 12
