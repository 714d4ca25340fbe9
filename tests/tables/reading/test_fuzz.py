"""Damaged files give a table or a message that names the file, and nothing else.

Set SNAPLINE_FUZZ to a number of seeds for a longer search.
"""

import gzip
import io
import os
import random
import zipfile
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from snapline.tables.inputs.libsvm import read_libsvm
from snapline.tables.reading import read_table
from snapline.tables.reading.sources.piece import Header

SEEDS = range(int(os.environ.get("SNAPLINE_FUZZ", 25)))
FRAME = pl.DataFrame(
    {
        "x": [1.5, None, -3.0] * 8,
        "price": ["$1,200.50", "n/a", "$7"] * 8,
        "day": [date(2024, 1, day) for day in range(1, 25)],
        "word": ["a", 'b,"\nc', "é"] * 8,
    }
)
SPLINTERS = [
    *(bytes([byte]) for byte in b'",;\t\n\r \0\x1a\xff\xe9:-.e09'),
    *(
        b"\r\n",
        b'""',
        b"1e999",
        b"9" * 40,
        b"NA",
        b"\xef\xbb\xbf",
        b"\n\n",
        b"\xc2\xa0",
    ),
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 4, 40])
        match rng.randrange(6):
            case 0:
                del data[at : at + length]
            case 1:
                data[at:at] = data[at : at + length]
            case 2:
                data[at : at + 1] = rng.randbytes(1)
            case 3 if rng.random() < 0.3:
                del data[at:]
            case _:
                data[at : at + rng.randrange(2)] = rng.choice(SPLINTERS)
    return bytes(data)


def workbook(rng):
    """Damage a member, since the archive's checksums would catch anything else."""
    with xlsxwriter.Workbook(clean := io.BytesIO()) as book:
        FRAME.write_excel(book)
    victim = rng.choice(
        ["sheet1.xml"] * 4 + ["sharedStrings.xml", "styles.xml", "book.xml"]
    )
    with (
        zipfile.ZipFile(clean) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, mutated(content, rng) if name.endswith(victim) else content
            )
    return file.getvalue()


def parquet(rng):
    FRAME.write_parquet(
        file := io.BytesIO(), compression="uncompressed", row_group_size=8
    )
    data = bytearray(file.getvalue())
    for _ in range(rng.choice([1, 2, 4])):  # in place, or no offset would hold
        data[rng.randrange(len(data))] = rng.choice(
            [0, 1, 127, 255, rng.randrange(256)]
        )
    return data


MAKERS = {
    "t.csv": lambda rng: mutated(FRAME.write_csv().encode(), rng),
    "t.tsv": lambda rng: mutated(FRAME.write_csv(separator="\t").encode(), rng),
    "t.txt": lambda rng: mutated(FRAME.write_csv().encode("utf-16"), rng),
    "t.csv.gz": lambda rng: mutated(gzip.compress(FRAME.write_csv().encode()), rng),
    "t.parquet": parquet,
    "t.xlsx": workbook,
    "t.svm": lambda rng: mutated(b"1 1:0.5 7:-2e3 # note\n-1 qid:3 2:1\n" * 4, rng),
}


def outcome(path, plain):
    try:
        if path.suffix == ".svm":
            return read_libsvm(path)[0].shape
        table = read_table(path)
    except ValueError as error:
        assert path.name in str(error)
        assert "\n" not in str(error)
        return None
    table.where(table.n_rows - 1)
    return plain(table), table.layout()


@pytest.mark.parametrize("name", MAKERS)
def test_a_damaged_file_reads_alike_whole_and_in_pieces(tmp_path, plain, name, capfd):
    for seed in SEEDS:
        (path := tmp_path / name).write_bytes(MAKERS[name](random.Random(seed)))
        whole = outcome(path, plain)
        if name in ("t.csv", "t.tsv"):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Header, "rows_in_piece", lambda _: 6)
                assert outcome(path, plain) == whole, seed
        assert not capfd.readouterr().err, seed
