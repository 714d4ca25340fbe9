"""Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017; MIT licence, Zalando SE)."""

import gzip
import hashlib
import math
import os
import zlib
from http.client import HTTPException
from pathlib import Path

import numpy as np

from snapline.datasets.synthetic import Examples
from snapline.files import atomic_write, cache_folder

FASHION_MNIST_CLASSES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
DOWNLOAD_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
# Sums of the unpacked files, since distributors compress them differently.
SHA256 = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",  # noqa: E501
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",  # noqa: E501
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",  # noqa: E501
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",  # noqa: E501
}
BAD_ARCHIVE = (gzip.BadGzipFile, EOFError, zlib.error)


def fashion_mnist(
    folder: str | os.PathLike[str] | None = None, *, raw: bool = False
) -> tuple[Examples, Examples]:
    """Return 60,000 training and 10,000 test pictures of clothes, with labels 0 to 9.

    Each picture is a row of 784 float32 pixels in [0, 1]; with `raw=True` it is
    28 x 28 bytes, as Keras gives it. The files come from `folder` if one is named,
    else from Debian's dataset-fashion-mnist, else from a cached download (30 MB).
    The result is `(X, y), (X_test, y_test)`; `FASHION_MNIST_CLASSES` names the labels.
    """
    source = _default_folder() if folder is None else Path(folder).expanduser()

    def load(part: str) -> Examples:
        images = _read_idx(source / f"{part}-images-idx3-ubyte", dimensions=3)
        labels = _read_idx(source / f"{part}-labels-idx1-ubyte", dimensions=1)
        if len(images) != len(labels):
            raise ValueError(
                f"`{source}` has {len(images)} {part} images but {len(labels)} labels."
            )
        if raw:
            return images.copy(), labels.copy()
        return images.reshape(len(images), -1) / np.float32(255), labels.astype(int)

    return load("train"), load("t10k")


def _default_folder() -> Path:
    if DEBIAN_FOLDER.is_dir():
        return DEBIAN_FOLDER
    cache = cache_folder() / "fashion-mnist"
    cache.mkdir(parents=True, exist_ok=True)
    for name, checksum in SHA256.items():
        path = cache / f"{name}.gz"
        if not (path.is_file() and _is_intact(path.read_bytes(), checksum)):
            _download(path, checksum)
    return cache


def _is_intact(archive: bytes, checksum: str) -> bool:
    try:
        return hashlib.sha256(gzip.decompress(archive)).hexdigest() == checksum
    except BAD_ARCHIVE:
        return False


def _download(path: Path, checksum: str) -> None:
    from urllib.request import urlopen

    url = f"{DOWNLOAD_URL}/{path.name}"
    remedy = "Try again, or get the four files yourself and pass their folder."
    try:
        with urlopen(url, timeout=30) as response:
            archive = response.read()
    except (OSError, HTTPException) as error:
        raise OSError(f"Could not download {url} ({error}). {remedy}") from error
    if not _is_intact(archive, checksum):
        raise OSError(f"The download from {url} has the wrong checksum. {remedy}")
    with atomic_write(path) as draft:
        draft.write_bytes(archive)


def _read_idx(path: Path, dimensions: int) -> np.ndarray:
    """Read an IDX file of bytes, packed or not: a magic number, the shape, the data."""
    packed = path.with_suffix(".gz")
    if packed.is_file():
        path = packed
    elif not path.is_file():
        raise FileNotFoundError(f"There is no `{packed.name}` in `{path.parent}`.")
    damaged = ValueError(f"`{path}` is cut short, damaged or not an IDX file.")
    content = path.read_bytes()
    try:
        # Browsers can unpack a download and keep its name, so go by the content.
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except BAD_ARCHIVE as error:
        raise damaged from error
    start = 4 + 4 * dimensions
    shape = [int.from_bytes(content[at : at + 4], "big") for at in range(4, start, 4)]
    magic = bytes([0, 0, 8, dimensions])
    if not content.startswith(magic) or len(content) != start + math.prod(shape):
        raise damaged
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
