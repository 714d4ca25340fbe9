"""How much each column and pair of an additive fit matters, and its shape."""

from collections.abc import Iterator

import numpy as np

from snapline.models.smoothing.reml import AdditiveFit
from snapline.tables.columns import Floats
from snapline.tables.curves.additive import Additive, shares_of, thinned
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.record import Contribution, Scale, Shape
from snapline.tables.terms import tree
from snapline.tables.terms.encoders import (
    DateEncoder,
    LevelEncoder,
    RankEncoder,
    level_name,
)
from snapline.tables.terms.features import Feature, linear_scores

_MEASURED_ROWS = 10_000


def measured_rows(model: Additive) -> EncodedRows:
    """Return enough of the sample to measure the terms by."""
    return model.coder(thinned(model.rows.sample.examples, _MEASURED_ROWS))


def term_spreads(rows: EncodedRows) -> list[float]:
    def spreads(feature: Feature) -> Floats:
        mean = shares_of(feature, weights := rows.examples.weights)
        squares = Feature(feature.values**2, feature.slots, feature.n_slots)
        return np.sqrt((shares_of(squares, weights) - mean**2).clip(0))

    return np.concatenate([*map(spreads, rows.features)]).tolist()


def contributions(
    model: Additive, found: AdditiveFit, roots: list[Floats], rows: EncodedRows
) -> list[Contribution]:
    """List the columns and pairs, by the deviation of what they add to the score.

    `roots` are those of each score's covariance in u.
    """
    priors, weights, encoders = model.priors, rows.examples.weights, model.encoders
    coef = priors.raised(found.u)
    grouped: dict[tuple[str, ...], list[int]] = {}
    for j, component in enumerate(model.components):
        if component.prior.groups:
            grouped.setdefault(_name(component.term, encoders), []).append(j)

    def shapes(j: int) -> Iterator[Shape]:
        term, prior = model.components[j].term, model.components[j].prior
        if not (parts := [*_scales(term, rows, model.components[j].centre)]):
            return
        grid = parts[0][1] if len(parts) == 1 else np.kron(parts[0][1], parts[1][1])
        grid = grid - shares_of(rows.features[j], weights) * (len(parts) == 1)
        places, at = grid @ prior.basis, priors.spans[j + 1]
        errors = [np.linalg.norm(places @ root[at], axis=1) for root in roots]
        yield Shape(
            [scale for scale, _ in parts],
            (found.u[:, at] @ places.T).tolist(),
            np.array(errors if len(parts) == 1 else []).tolist(),
        )

    def contribution(name: tuple[str, ...], own: list[int]) -> Contribution:
        part = np.hstack([coef[:, priors.columns[j + 1]] for j in own])
        scores = linear_scores([rows.features[j] for j in own], part, 0 * coef[:, 0])
        scores -= np.average(scores, 0, weights)
        return Contribution(
            [*name],
            float(np.sqrt(np.average(scores**2, 0, weights).mean())),
            float(sum(found.freedom[priors.spans[j + 1]].sum() for j in own)),
            [shape for j in own for shape in shapes(j)],
        )

    each = (contribution(name, own) for name, own in grouped.items())
    return sorted(each, key=lambda found: -found.importance)


def _name(term: tree.Term, encoders: tree.Encoders) -> tuple[str, ...]:
    """A formula's curve goes by its name there, and any other term by its columns."""
    if isinstance(term, tree.Spline) and isinstance(term.of, tree.Computed):
        return (f"s({term.of.name})",)
    return (*dict.fromkeys(term.leaves()),)


def _scales(
    term: tree.Term, rows: EncodedRows, centre: float
) -> Iterator[tuple[Scale, Floats]]:
    """Yield each axis of a term's picture, with the term's columns at its points."""
    encoders = rows.coder.encoding.encoders
    if isinstance(term, tree.Product):
        sides = [each for side in term.of for each in _scales(side, rows, 0)]
        is_pair = len(sides) == len(term.of) == 2
        if is_pair and not any(isinstance(side, tree.Value) for side in term.of):
            yield from sides
        return
    if not isinstance(
        term, tree.Spline | tree.AllLevels | tree.Weekday | tree.Value | tree.IsMissing
    ):
        return
    feature = term.evaluate(encoders, rows.examples.columns)
    shares, grid = shares_of(feature, rows.examples.weights), np.eye(feature.width)
    name = next(term.leaves())
    encoder = encoders[name]
    if isinstance(term, tree.Spline):
        yield _of_spline(term, encoder, shares)
        return
    if feature.is_single:  # with two values, or it would have a curve
        ends = np.array([feature.values.min(), feature.values.max()])
        labels = [encoder.shown(end) for end in ends]  # type: ignore[union-attr]
        high = float(np.mean(feature.values == ends[1]))
        yield Scale(name, "levels", [], labels, [1 - high, high]), ends[:, None]
        return
    if isinstance(term, tree.Weekday):
        name, labels = f"{name} (weekday)", ["Monday", *tree.WEEKDAYS]
    elif isinstance(term, tree.IsMissing):
        labels = ["present", "(missing)"]
    else:
        assert isinstance(encoder, LevelEncoder)
        labels = [*map(level_name, encoder.levels), *["(rare)"] * bool(encoder.pooled)]
    if not isinstance(term, tree.AllLevels):  # so the first level has no column
        shares = np.append(1 - shares.sum(), shares)
        grid = np.eye(len(shares))[:, 1:]
    yield Scale(name, "levels", [], labels, shares.tolist()), grid


def _of_spline(
    term: tree.Spline, encoder: object, shares: Floats
) -> tuple[Scale, Floats]:
    """Leave out the knots that lie beyond the rows."""
    name = term.of.name if isinstance(term.of, tree.Computed) else next(term.leaves())
    seen = np.flatnonzero(shares)
    kept = slice(None) if term.period else slice(seen[0], seen[-1] + 1)
    points, grid = [*term.knots[kept]], np.eye(len(shares))[kept]
    labels, kind = [], "number"
    if term.period:
        kind = "year" if term.period > 1 else "day"
        name += " (season)" if term.period > 1 else " (time of day)"
    elif isinstance(encoder, DateEncoder):
        kind = "date"
    elif isinstance(encoder, RankEncoder):
        labels, kind, points = [*map(encoder.shown, points)], "levels", []
    return Scale(name, kind, points, labels, shares[kept].tolist()), grid  # type: ignore[arg-type]
