"""Turn a table's columns of free text, and of pictures, into vectors."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from snapline.tables.columns import (
    Column,
    Columns,
    Embedded,
    Ngrams,
    as_text,
    is_missing,
    without_unused_levels,
)
from snapline.tables.embedding import pretrained
from snapline.tables.embedding.lengths import cut_short
from snapline.tables.embedding.ngrams import count_ngrams
from snapline.tables.embedding.pretrained import Kind, Pretrained
from snapline.tables.embedding.suffixes import is_picture_name
from snapline.tables.inputs.folders import MOST_NAMED, are_picture_files
from snapline.tables.options import Options
from snapline.tables.reading import Table, Text
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.roles import is_prose
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder
from snapline.tables.words import counted, listed

MOST_PLACES = 5


def free_text(columns: Columns, options: Options) -> list[str]:
    """List the columns of sentences whose use no option has settled."""
    spoken_for = options.columns_with_a_role
    return [
        name
        for name, column in columns.items()
        if name not in spoken_for and is_prose(name, column)
    ]


def for_training(table: Table, options: Options, data: Any) -> Table:
    """Embed the columns that the options name, and count other free text's n-grams."""
    prose = free_text({**table.columns}, options)
    to_embed, to_count = list(options.embed), [*options.ngrams, *prose]
    if options.encoder is not None and not to_embed:
        if not prose:
            raise ValueError("--encoder needs a column to work on: add --embed.")
        to_embed, to_count = prose, list(options.ngrams)

    labelled = ~is_missing(table.columns[str(options.target)])
    columns: dict[str, Any] = dict(table.columns)
    notes = list(table.notes)
    for name in dict.fromkeys([*to_embed, *to_count]):
        text = _only(as_text(columns[name]), labelled)
        if not text.levels:
            raise ValueError(f"`{name}` is empty in every row that has a target.")
        kind = _kind(text) if name in to_embed else "text"
        can_embed = pretrained.is_installed() or options.encoder or kind == "picture"
        if name in to_embed and can_embed:
            encoder = pretrained.find_encoder(
                options.encoder or pretrained.DEFAULTS[kind]
            )
            columns[name], found = _embedded(text, kind, encoder, data, table, labelled)
            if not columns[name].values.size:
                raise ValueError(f"No picture can be read. {found[0]}")
            notes += found
        else:
            columns[name] = counted_ngrams(text)
            notes += [ngram_note(name)] * (name not in options.ngrams)
            if name in to_embed:
                warnings.warn(ngram_note(name), stacklevel=5)
        if kind == "text":
            notes += _empty_note(name, is_missing(text) & labelled, table)
    return replace(table, columns=columns, notes=notes)


def for_prediction(table: Table, encoding: Encoding, data: Any) -> Table:
    """Treat new rows as `encoding` did its own."""
    columns: dict[str, Any] = dict(table.columns)
    notes, everything = list(table.notes), np.ones(table.n_rows, bool)
    for encoder in encoding.columns:
        name, column = encoder.column, columns[encoder.column]
        if isinstance(encoder, NgramEncoder):
            columns[name] = counted_ngrams(column)
            notes += _empty_note(name, is_missing(column), table)
        elif isinstance(encoder, EmbeddingEncoder):
            if encoder.encoder and encoder.kind and isinstance(column, Text):
                network = pretrained.find_again(encoder.encoder)
                columns[name], found = _embedded(
                    column, encoder.kind, network, data, table, everything
                )
                notes += found
            if encoder.kind == "text":
                notes += _empty_note(name, is_missing(column), table)
            columns[name] = _of_width(columns[name], encoder.width, table)
    return replace(table, columns=columns, notes=notes)


def with_encoder(encoding: Encoding, name: str | os.PathLike[str]) -> Encoding:
    """Point the columns that were embedded by these same files at `name`."""
    columns = list(encoding.columns)
    saved = {
        i: each.encoder
        for i, each in enumerate(columns)
        if isinstance(each, EmbeddingEncoder) and each.encoder
    }
    if not saved:
        raise ValueError("This model embeds nothing, so it takes no --encoder.")
    encoder = pretrained.find_encoder(name)
    found, same = encoder.identity, [i for i in saved if encoder.is_same(saved[i])]
    if not same:
        raise pretrained.mismatch(found, next(iter(saved.values())))
    for i in same:
        columns[i] = structs.replace(columns[i], encoder=found)  # type: ignore[call-arg]
    return structs.replace(encoding, columns=columns)


def _only(text: Text, rows: NDArray[np.bool_]) -> Text:
    """Blank the other rows, which need no embedding."""
    return without_unused_levels(Text(np.where(rows, text.codes, -1), text.levels))


def _kind(text: Text) -> Kind:
    pictures = sum(map(is_picture_name, text.levels))
    return "picture" if 2 * pictures > len(text.levels) else "text"


def counted_ngrams(text: Text) -> Ngrams:
    counts, columns = count_ngrams([*text.levels, ""])
    return Ngrams(counts[text.codes], positions=columns)


def _embedded(
    text: Text,
    kind: Kind,
    encoder: Pretrained,
    data: Any,
    table: Table,
    wanted: NDArray[np.bool_],
) -> tuple[Embedded, list[str]]:
    """Return the vectors, and a note on unreadable pictures or overlong texts."""
    from snapline.tables.embedding.batches import embed

    used, positions = np.unique(text.codes, return_inverse=True)
    names = [text.levels[code] if code >= 0 else "" for code in used]
    X, faults = embed(names if kind == "text" else _paths(names, data), kind, encoder)
    column = Embedded(X[positions], of=kind, encoder=encoder.identity)
    if kind == "text":
        cut, limit = cut_short(names, encoder.folder)
        rows = np.flatnonzero(np.isin(positions, cut)).tolist()
        note = (
            f"The encoder reads only the first {limit:,} tokens, so it misses the end "
            f"of {counted(len(rows), 'text')}: {_places(rows, table)}."
        )
        return column, [note] * bool(rows)
    rows = np.flatnonzero(np.isin(positions, list(faults)) & wanted).tolist()

    def named(row: int) -> str:
        name, where = names[positions[row]], table.where(row)
        if not name:
            return f"{where} (no picture is named)"
        place = where if table.cells is None else f"{name}, on {where}"
        return f"{place} ({faults[positions[row]]})"

    return column, [unreadable_note(map(named, rows))] * bool(rows)


def unreadable_note(pictures: Iterable[str]) -> str:
    names = listed(pictures, MOST_NAMED, in_full=True)
    return f"Left out, since it cannot be read: {names}."


def _paths(names: list[str], data: Any) -> list[Path]:
    """A table's paths start from its own folder, or else from the working one."""
    paths = [Path(os.path.expanduser(name)) for name in names]
    if isinstance(data, str | os.PathLike) and not are_picture_files(data):
        table = Path(data).expanduser()
        beside = [table.parent / path for path in paths]
        if not table.is_dir() and any(map(os.path.isfile, beside)):
            return beside
    return paths


def _of_width(column: Embedded, width: int, table: Table) -> Column:
    if not (found := column.values.shape[1]):  # no picture could be read
        return replace(column, values=np.full((table.n_rows, width), np.nan))
    if found != width:
        raise ValueError(
            f"The rows of {table.name} have {found:,} numbers, and the model was "
            f"fitted on {width:,}."
        )
    return column


def ngram_note(name: str) -> str:
    note = f"`{name}` is free text, so the model uses its word and character n-grams"
    if pretrained.is_installed():
        return f"{note}. --embed often does better, and --drop leaves it out."
    return f"{note}: an encoder needs the `embed` extra. {pretrained.INSTALL}"


def _empty_note(name: str, empty: NDArray[np.bool_], table: Table) -> list[str]:
    rows = np.flatnonzero(empty).tolist()
    return [empty_note(name, len(rows), rows, table)] * bool(rows)


def empty_note(name: str, count: int, first_rows: list[int], table: Table) -> str:
    return (
        f"`{name}` is empty in {counted(count, 'row')}, taken as a text of no "
        f"words: {_places(first_rows, table)}."
    )


def _places(rows: list[int], table: Table) -> str:
    named = ", ".join(map(table.where, rows[:MOST_PLACES]))
    return named + " and more" * (len(rows) > MOST_PLACES)
