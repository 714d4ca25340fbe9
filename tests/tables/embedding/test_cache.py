import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from snapline.tables.embedding import batches
from snapline.tables.embedding.cache import Cache
from snapline.tables.embedding.pretrained import Identity, Pretrained

TEXTS = ["x" * n for n in range(1, 11)]
LENGTHS = [[n, 1] for n in range(1, 11)]


@pytest.fixture
def seen(monkeypatch):
    """Replace the network by one that measures each text, and list what it is given."""
    given = []

    def encode(batch, *_):
        if "stop" in batch:
            raise KeyboardInterrupt
        given.extend(batch)
        return np.array([[len(text), 1] for text in batch], np.float32)

    monkeypatch.setattr(batches, "_encode", encode)
    return given


def embed(texts, folder, checksum="a"):
    encoder = Pretrained(Identity("ruler", None, checksum), folder)
    return batches.embed(texts, "text", encoder, folder, batch_size=2)[0].tolist()


def test_nothing_is_embedded_twice(seen, tmp_path):
    assert embed(TEXTS[:4] * 2, tmp_path) == LENGTHS[:4] * 2
    assert embed(TEXTS[::-1], tmp_path) == LENGTHS[::-1]
    assert sorted(seen) == TEXTS


def test_an_interrupted_run_keeps_its_work(seen, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        embed([*TEXTS, "stop"], tmp_path)
    assert 0 < len(seen) < len(TEXTS)
    assert embed(TEXTS, tmp_path) == LENGTHS
    assert sorted(seen) == TEXTS


def test_encoders_share_nothing(seen, tmp_path):
    embed(TEXTS, tmp_path, "a")
    embed(TEXTS, tmp_path, "b")
    assert sorted(seen) == sorted(TEXTS * 2)


@pytest.mark.parametrize("damage", ["zeroblob(8)", "x'00'", "NULL", "'text'", "7"])
def test_a_damaged_entry_is_computed_again(seen, tmp_path, damage):
    embed(TEXTS, tmp_path)
    with closing(sqlite3.connect(next(tmp_path.iterdir()))) as database, database:
        database.execute(f"UPDATE vectors SET vector = {damage} WHERE rowid = 3")
    assert embed(TEXTS, tmp_path) == embed(TEXTS, tmp_path) == LENGTHS
    assert len(seen) == len(TEXTS) + 1


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_file_never_changes_the_answer(seen, tmp_path, seed):
    embed(TEXTS, tmp_path)
    path, rng = next(tmp_path.iterdir()), np.random.default_rng(seed)
    data = np.fromfile(path, np.uint8)
    data[rng.integers(len(data), size=200)] = rng.integers(256, size=200)
    data[: rng.choice([len(data), 5000])].tofile(path)
    assert embed(TEXTS, tmp_path) == LENGTHS
    seen.clear()
    assert embed(TEXTS, tmp_path) == LENGTHS
    assert not seen


def test_an_unusable_folder_costs_only_a_warning(seen, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="not kept") as caught:
        assert embed(TEXTS, tmp_path / "file") == LENGTHS
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_writers_at_once_lose_nothing(tmp_path):
    def write(i):
        Cache("shared", tmp_path).write({bytes([i]): np.full(300, i)})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(60)))
    found = Cache("shared", tmp_path).read([bytes([i]) for i in range(60)])
    assert [vector.mean() for vector in found.values()] == list(range(60))
