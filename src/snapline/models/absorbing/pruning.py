"""Drop the rows that their own levels' effects fit perfectly.

They say nothing of the coefficients, but would count as observations, and so make
clustered errors too small (Correia, 2015).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.families import Family, Separable
from snapline.models.absorbing.factors import Factors

# What became of a row.
USED, WEIGHTLESS, SINGLETON, SEPARATED = range(4)


def prune(rows: Rows, codes: Sequence[Array], family: Family, fates: Array) -> Factors:
    """Mark singletons and separated levels in `fates`, and return the levels left.

    A singleton is the only observation of a level. A level is separated if its effect
    can run off without raising any row's loss, as when all its counts are 0. Dropping
    either can make more of both.
    """
    is_single = None if rows.frequency is None else rows.frequency <= 1
    kinds = [None, *_resistance(family, rows.y)]
    tallies = [[np.bincount(own, kind) for kind in kinds] for own in codes]

    def drop(chosen: Array) -> None:
        for own, tally in zip(codes, tallies, strict=True):
            for total, values in zip(tally, kinds, strict=True):
                lost = 1 if values is None else values[chosen].astype(total.dtype)
                np.subtract.at(total, own[chosen], lost)

    drop(np.flatnonzero(fates))
    while True:
        before = np.count_nonzero(fates)
        for own, (count, *resisting) in zip(codes, tallies, strict=True):
            is_separated = np.any([each == 0 for each in resisting], 0) & (count > 0)
            if not (is_suspect := is_separated | (count == 1)).any():
                continue
            chosen = np.flatnonzero(is_suspect.take(own) & (fates == USED))
            is_alone = count[own[chosen]] == 1
            if is_single is not None:
                is_alone &= is_single[chosen]
            fates[chosen[is_separated[own[chosen]]]] = SEPARATED
            fates[chosen[is_alone]] = SINGLETON
            drop(chosen[fates[chosen] != USED])
        if np.count_nonzero(fates) == before:
            break
    if fates.all():
        raise ValueError(
            "No row is left to estimate from: the fixed effects fit every one "
            "perfectly. Use effects whose levels have several rows each."
        )
    return Factors.of(codes, [tally[0] for tally in tallies], fates == USED)


def _resistance(family: Family, y: Array) -> list[Array]:
    """Flag the rows that keep a level's effect from rising for ever, or falling."""
    if not isinstance(family, Separable):
        return []
    ways = (np.broadcast_to(way, (1, len(y))) for way in (1.0, -1.0))
    flags: list[Any] = [(family.margins(way, y) < 0).any(0) for way in ways]
    return [each for each in flags if not each.all()]
