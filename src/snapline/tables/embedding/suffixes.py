"""Tell a picture by its name, which needs no Pillow."""

import os

SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".avif", ".ppm", ".pgm", ".pbm"),
)


def is_picture_name(name: str | os.PathLike[str]) -> bool:
    return os.fspath(name).lower().endswith(SUFFIXES)
