"""Vectors on disk, in one SQLite file for each encoder."""

import os
import sqlite3
import warnings
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from snapline.files import cache_folder

Vector = NDArray[np.float32]

PATIENCE = 60  # seconds to wait for another process's write
OUT_OF_REACH = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


class Cache:
    """A cache never stops a job: what is damaged or out of reach counts as absent.

    `place` is a folder, True for the usual one, or False to keep nothing.
    """

    def __init__(self, name: str, place: bool | str | os.PathLike[str] = True) -> None:
        self.path: Path | None = None
        if place is True:
            place = cache_folder() / "embeddings"
        if place:
            self.path = Path(place).expanduser() / f"{name}.sqlite"

    def read(self, keys: Collection[bytes]) -> dict[bytes, Vector]:
        found = {}

        def look_up(database: sqlite3.Connection) -> None:
            query = "SELECT CAST(vector AS BLOB), crc FROM vectors WHERE key = ?"
            for key in keys:
                data, crc = database.execute(query, [key]).fetchone() or (None, None)
                if data and crc == zlib.crc32(key + data):
                    found[key] = np.frombuffer(data, "<f4")

        self._attempt(look_up)
        return found

    def write(self, vectors: Mapping[bytes, Vector]) -> None:
        packed = {key: each.astype("<f4").tobytes() for key, each in vectors.items()}
        rows = [(key, data, zlib.crc32(key + data)) for key, data in packed.items()]
        query = "REPLACE INTO vectors VALUES (?, ?, ?)"
        self._attempt(lambda database: database.executemany(query, rows))

    def _attempt(self, job: Callable[[sqlite3.Connection], object]) -> None:
        if self.path is None:
            return
        try:
            try:
                _transact(self.path, job)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in OUT_OF_REACH:
                    raise
                self.path.unlink(missing_ok=True)  # the file itself is damaged
                _transact(self.path, job)
        except (OSError, sqlite3.Error) as error:
            warnings.warn(
                f"Embeddings are not kept, since `{self.path}` cannot be used: {error}",
                stacklevel=2,
            )
            self.path = None


def _transact(path: Path, job: Callable[[sqlite3.Connection], object]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, PATIENCE)) as database, database:
        database.execute("PRAGMA synchronous = OFF")  # a torn entry fails its check
        database.execute(
            "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector, crc)"
        )
        job(database)
