"""The one image loader: any supported file, as a person would see it."""

import io
import os
import threading
import warnings
from contextlib import nullcontext
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from dmsm.errors import UnreadableImage
from dmsm.files import StrPath

ImageInput = StrPath | Image.Image

BILINEAR, LANCZOS = Image.Resampling.BILINEAR, Image.Resampling.LANCZOS
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF")
MAX_JPEG_PIXELS = 260_000_000  # a JPEG decodes at an eighth of its size
MAX_PIXELS = 110_000_000
LARGE_PIXELS = 25_000_000  # larger images decode one at a time, which bounds memory

_large = threading.Lock()

register_heif_opener()
# Pillow's own guard would refuse a 200 MP photo; the limits above take its place.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_JPEG_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def load_image(source: ImageInput, size: int) -> Image.Image:
    """Upright sRGB on white, from the first frame; shrunk, but to no less than `size` a side."""
    if isinstance(source, Image.Image):
        return _as_seen(source.copy(), size)
    name = os.fspath(source)
    try:
        with Image.open(source, formats=FORMATS) as image:
            pixels = image.width * image.height
            if pixels > (MAX_JPEG_PIXELS if image.format in ("JPEG", "MPO") else MAX_PIXELS):
                raise Image.DecompressionBombError
            with _large if pixels > LARGE_PIXELS else nullcontext():
                image.draft(None, (size, size))
                image.load()
                return _as_seen(image, size)
    except Image.DecompressionBombError:
        limit = f"{MAX_JPEG_PIXELS // 10**6} MP for JPEG, {MAX_PIXELS // 10**6} MP for others"
        raise UnreadableImage(name, f"larger than the limit of {limit}") from None
    except UnidentifiedImageError:
        reason = "not an image in a supported format" if os.path.getsize(name) else "empty file"
        raise UnreadableImage(name, reason) from None
    except Exception as error:  # decoders raise many kinds on damaged files
        raise UnreadableImage(name, getattr(error, "strerror", None) or str(error)) from None


def load_pixels(source: ImageInput, size: int, resample: int = BILINEAR) -> np.ndarray:
    """What a network sees: the whole picture as bytes, (size, size, 3)."""
    return np.asarray(load_image(source, size).resize((size, size), resample))


def thumbnail(source: ImageInput, size: int) -> bytes:
    """A JPEG at most `size` a side, with none of the file's metadata."""
    image = load_image(source, size)
    image.thumbnail((size, size))
    image.info.clear()
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()


def _as_seen(image: Image.Image, size: int) -> Image.Image:
    exif, profile = image.getexif(), image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        flat = Image.new("RGB", image.size, "white")
        flat.paste(image, mask=image)
        image = flat
    elif image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    if (factor := min(image.size) // (2 * size)) > 1:
        image = image.reduce(factor)
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    image = image.convert("RGB")
    image.info.clear()
    image.getexif().update({0x0112: exif.get(0x0112, 1)})  # only the orientation
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow clips deep greys at 255; scale them from the depth that their values use."""
    top = float(np.nan_to_num(image.convert("F").getextrema()[1]))
    white = 65535 if image.mode.startswith("I;16") else 1
    white = next((w for w in (1, 255, 65535) if w >= max(top, white)), int(top))
    return image.convert("F").point(lambda value: value * (255 / white)).convert("L")


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where a viewer would change nothing: the profile is sRGB, damaged or a misfit."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):
        return None
