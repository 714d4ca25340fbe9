import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from snapline import datasets
from snapline.datasets import fashion

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 28, 28), dtype=np.uint8)
LABELS = np.array([9, 0, 0, 3, 7], dtype=np.uint8)


def idx(array):
    shape = np.array(array.shape, ">u4").tobytes()
    return bytes([0, 0, 8, array.ndim]) + shape + array.tobytes()


FILES = {
    "train-images-idx3-ubyte": idx(IMAGES[:3]),
    "train-labels-idx1-ubyte": idx(LABELS[:3]),
    "t10k-images-idx3-ubyte": idx(IMAGES[3:]),
    "t10k-labels-idx1-ubyte": idx(LABELS[3:]),
}


def assert_is_the_miniature(loaded):
    (X, y), (X_test, y_test) = loaded
    assert (len(X), X.dtype) == (3, np.float32)
    assert_allclose(np.vstack([X, X_test]), IMAGES.reshape(5, 784) / 255, rtol=1e-7)
    assert_array_equal(np.append(y, y_test), LABELS)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    for name, content in FILES.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
    return folder


@pytest.fixture
def cache(folder, tmp_path, monkeypatch):
    """An empty cache, on a machine whose only source is a local server of `folder`."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in FILES.items()}
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(fashion, "DOWNLOAD_URL", url)
        monkeypatch.setattr(fashion, "SHA256", sums)
        monkeypatch.setattr(fashion, "DEBIAN_FOLDER", tmp_path / "absent")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield tmp_path / "snapline" / "fashion-mnist"
        server.shutdown()


def test_the_real_data_has_its_published_shape_and_our_checksums(fashion_mnist):
    (X, y), (X_test, y_test) = fashion_mnist
    assert (X.shape, X_test.shape) == ((60_000, 784), (10_000, 784))
    assert (X.min(), X.max()) == (0, 1)
    assert_array_equal(np.bincount(y), [6000] * 10)
    assert_array_equal(np.bincount(y_test), [1000] * 10)
    for name, checksum in fashion.SHA256.items():
        content = gzip.decompress((fashion.DEBIAN_FOLDER / f"{name}.gz").read_bytes())
        assert hashlib.sha256(content).hexdigest() == checksum


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_unpacked_files_are_read_under_either_name(tmp_path, suffix):
    for name, content in FILES.items():
        (tmp_path / f"{name}{suffix}").write_bytes(content)
    assert_is_the_miniature(datasets.fashion_mnist(str(tmp_path)))


def test_raw_pictures_are_writable_bytes(folder):
    (X, _), _ = datasets.fashion_mnist(folder, raw=True)
    assert_array_equal(X, IMAGES[:3], strict=True)
    assert X.flags.writeable


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(idx(LABELS[3:]))[:-6], "t10k-labels.*damaged"),
        (idx(LABELS[3:])[:-1], "t10k-labels.*cut short"),
        (b"<html>", "t10k-labels.*not an IDX file"),
        (idx(LABELS), "2 t10k images but 5 labels"),
    ],
    ids=["cut archive", "cut data", "web page", "other length"],
)
def test_a_bad_file_is_named(folder, content, message):
    (folder / "t10k-labels-idx1-ubyte.gz").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        datasets.fashion_mnist(folder)


def test_a_named_folder_never_falls_back_on_a_download(cache, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"train-images.*mistyped"):
        datasets.fashion_mnist(tmp_path / "mistyped")
    assert not cache.exists()


def test_debians_copy_comes_before_a_download(cache, folder, monkeypatch):
    monkeypatch.setattr(fashion, "DEBIAN_FOLDER", folder)
    assert_is_the_miniature(datasets.fashion_mnist())
    assert not cache.exists()


def test_the_download_is_cached(cache, folder):
    assert_is_the_miniature(datasets.fashion_mnist())
    folder.rename(folder.with_name("no longer served"))
    assert_is_the_miniature(datasets.fashion_mnist())


def test_a_damaged_cache_is_downloaded_again(cache):
    datasets.fashion_mnist()
    (cache / "train-labels-idx1-ubyte.gz").write_bytes(b"")
    assert_is_the_miniature(datasets.fashion_mnist())


def test_a_download_with_the_wrong_checksum_is_not_kept(cache, folder):
    (folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES[2:])))
    with pytest.raises(OSError, match=r"train-images.*wrong checksum"):
        datasets.fashion_mnist()
    assert not list(cache.iterdir())


def test_a_failed_download_gives_the_remedy(cache, folder):
    (folder / "train-images-idx3-ubyte.gz").unlink()
    with pytest.raises(OSError, match=r"404.*pass their folder"):
        datasets.fashion_mnist()
