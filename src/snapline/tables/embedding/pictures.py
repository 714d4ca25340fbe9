"""Open a picture as a person sees it: upright, in colour, on white."""

import hashlib
import os
import warnings
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

# Not all that Pillow knows: it hands some formats to other programs.
FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM")
MOST_PIXELS = 150_000_000
# Encoders look at a few hundred pixels a side, and enlarge a thin strip to match.
AMPLE_SIDE, MOST_ELONGATED = 768, 10
CHANNELS = ((), (1,), (3,), (4,))
_TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
_TURNS |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}

Picture = str | os.PathLike[str] | Image.Image


class UnreadablePicture(ValueError):
    """Its message is the reason, without the picture's name."""


def picture_key(picture: Picture) -> bytes:
    """Identify a picture by its content, whatever its name."""
    if isinstance(picture, Image.Image):
        seen = open_picture(picture)
        return hashlib.sha256(repr(seen.size).encode() + seen.tobytes()).digest()
    if not os.path.isfile(picture):  # a pipe would never end
        raise UnreadablePicture("no such file")
    try:
        with open(picture, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise UnreadablePicture(str(error.strerror).lower()) from None


def open_picture(picture: Picture) -> Image.Image:
    """Return the picture in RGB, or raise UnreadablePicture.

    >>> open_picture(Image.new("LA", (4, 4), (0, 0))).getpixel((0, 0))
    (255, 255, 255)
    """
    try:
        if isinstance(picture, Image.Image):
            return _as_seen(picture)
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(picture, formats=FORMATS) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (AMPLE_SIDE, AMPLE_SIDE))
            return _as_seen(image)
    except Image.DecompressionBombError:
        raise UnreadablePicture(f"over {MOST_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UnreadablePicture("not a picture") from None
    except Exception as error:  # decoders raise OSError, SyntaxError, struct.error...
        raise UnreadablePicture(f"damaged: {error}") from None


def _as_seen(image: Any) -> Image.Image:
    image.load()  # which may itself turn it upright
    # ImageOps.exif_transpose writes every tag again, and fails on a mistyped one.
    if turn := _TURNS.get(image.getexif().get(ExifTags.Base.Orientation)):
        image = image.transpose(Image.Transpose[turn])
    if image.mode.startswith(("I", "F")):
        image = _in_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    shorter = min(image.size)
    width, height = (min(side, MOST_ELONGATED * shorter) for side in image.size)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    middle = left, top, left + width, top + height
    return image.convert("RGB").reduce(max(1, shorter // AMPLE_SIDE), middle)


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which leaves a 16-bit picture white."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    if image.mode.startswith("I;16"):
        white = 65535
    else:  # 32 bits have no agreed range
        top = values.max()
        white = next((each for each in (1, 255, 65535) if top <= each), top)
    return Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))


def as_picture(item: Any, row: int) -> Any:
    if isinstance(item, str | os.PathLike | Image.Image):
        return item
    if not isinstance(item, np.ndarray):
        raise ValueError(f"Item {row} is not a picture, but {type(item).__name__}.")
    if item.dtype.kind == "f" and 0 <= item.min() <= item.max() <= 1:
        item = np.rint(255 * item).astype(np.uint8)
    if item.dtype != np.uint8 or item.ndim < 2 or item.shape[2:] not in CHANNELS:
        raise ValueError(
            f"Item {row} is {item.dtype} of shape {item.shape}. A picture is bytes, or "
            "floats from 0 to 1, of shape (height, width) or (height, width, channels)."
        )
    return Image.fromarray(item[..., 0] if item.shape[2:] == (1,) else item)
