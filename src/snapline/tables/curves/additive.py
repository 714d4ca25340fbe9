"""Terms with priors, and their fit to a table's rows."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from snapline.data import Rows
from snapline.data.parts import LocalParts, Parts, same
from snapline.data.source import spread_rows
from snapline.data.threads import unlocked_property
from snapline.models.smoothing.entries import Entries
from snapline.models.smoothing.likelihood import Likelihood
from snapline.models.smoothing.priors import FREE, Prior, Priors
from snapline.models.smoothing.reml import AdditiveFit, fit_additive
from snapline.objective import Parameters
from snapline.solvers import Convergence, Solution, Status
from snapline.tables.columns import Floats
from snapline.tables.learning.encoded import Coder, EncodedRows, as_response
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.training import Describe, TrainingRows
from snapline.tables.rows.examples import Examples
from snapline.tables.terms.features import Feature
from snapline.tables.terms.tree import Encoders, Term

_SHARED_FROM = 20_000  # rows, which are then cut in two for threads


@dataclass(frozen=True)
class Component:
    """A term, less its `centre` if it is one number. Its bends may be `optional`."""

    term: Term
    prior: Prior
    centre: float = 0.0
    optional: Hashable = None


@dataclass(frozen=True)
class Additive:
    """A model of some `rows`, whose own linear encoding gives the columns' encoders."""

    rows: TrainingRows
    components: list[Component]
    describe: Describe

    @unlocked_property
    def coder(self) -> Coder:
        linear, terms = self.rows.sample.coder, [each.term for each in self.components]
        return replace(linear, encoding=structs.replace(linear.encoding, terms=terms))

    @property
    def encoders(self) -> Encoders:
        return self.coder.encoding.encoders

    @unlocked_property
    def priors(self) -> Priors:
        """The intercept comes first."""
        intercept = Prior.of(np.ones((1, self.rows.has_intercept + 0)), FREE)
        return Priors([intercept, *(each.prior for each in self.components)])

    @unlocked_property
    def encode(self) -> Callable[[Examples], Rows]:
        centres = [each.centre for each in self.components]
        return partial(_rows, self.coder, centres, self.rows.present, self.describe)

    @unlocked_property
    def likelihood(self) -> Likelihood:
        parts = _examples(self.rows).map(self.encode)
        if len(self.rows.pieces) > 1:
            return Likelihood(parts.keep(), self.priors)
        held = [partial(same, each) for each in parts]
        return Likelihood(LocalParts(held), self.priors)

    def fit(
        self,
        earlier: AdditiveFit | None = None,
        strengths: Mapping[Hashable, float] = {},
        is_exact: bool = True,
        new: Collection[Hashable] = (),
    ) -> AdditiveFit:
        """Fit from a constant, or from an `earlier` fit of the first components.

        Optional groups are judged unless their `strengths` are given.
        """
        rows, family = self.rows, self.rows.family
        start = np.zeros((family.n_scores, len(self.priors.group)))
        if earlier:
            start[:, : earlier.u.shape[1]], family = earlier.u, earlier.family
        else:
            constant = NamedFit.constant(rows)
            family = family.sized_for(rows.sample.y)
            if family.ancillary.size == len(constant.ancillary) > 0:
                family = family.at(np.array(constant.ancillary))
            start[:, 0] = constant.start_for(rows).intercept * rows.has_intercept
        count = rows.totals.sum()
        optional = {each.optional for each in self.components} - {
            None,
            *(strengths.keys() - new),
        }
        return fit_additive(
            self.likelihood, family, start, count, strengths, is_exact, optional
        )

    def without(
        self, idle: list[Component], found: AdditiveFit
    ) -> "tuple[Additive, AdditiveFit]":
        """Drop components. Of the fit, only `u` is kept in step, to start another."""
        is_kept = [all(each is not other for other in idle) for each in self.components]
        widths = [len(prior.groups) for prior in self.priors.each]
        u = found.u[:, np.repeat([True, *is_kept], widths)]
        kept = [*compress(self.components, is_kept)]
        return Additive(self.rows, kept, self.describe), replace(found, u=u)

    @unlocked_property
    def centre(self) -> Floats:
        widths = [len(each.prior.basis) for each in self.components]
        return np.repeat([each.centre for each in self.components], widths)

    def estimate(self, found: AdditiveFit) -> NamedFit:
        """Return the coefficients in the table's units, with a score for each class."""
        intercept, coef = np.hsplit(self.priors.raised(found.u), [1])
        parameters = Parameters(coef, intercept[:, 0] - coef @ self.centre)
        status = Status.CONVERGED if found.converged else Status.STALLED
        convergence = Convergence(status, 0, "Newton decrement", 0)
        solution = Solution(parameters, convergence, family=found.family)
        return NamedFit.of(self.recoded, solution)

    @unlocked_property
    def recoded(self) -> TrainingRows:
        """The rows, whose pieces have these terms. Their moments are still linear."""
        rows, sample = self.rows, self.rows.sample
        pieces = _examples(rows).map(self.coder)
        return TrainingRows(
            pieces, replace(sample, coder=self.coder), rows.moments, rows.totals
        )


def thinned(examples: Examples, most: int) -> Examples:
    n_rows = len(examples.weights)
    return examples.take(spread_rows(n_rows, most)) if n_rows > most else examples


def entries_of(feature: Feature, centre: float = 0.0) -> Entries:
    """A row with no level gets an entry of zero."""
    values = np.atleast_2d(feature.values - centre if centre else feature.values)
    if feature.slots is None:
        return Entries(np.zeros(values.shape, np.int32), values, 1)
    slots = np.atleast_2d(feature.slots)
    if slots.min(initial=0) < 0:
        slots, values = np.maximum(slots, 0), values * (slots >= 0)
    used = slice(None if feature.width else 0)
    return Entries(slots[used], values[used], feature.width)


def shares_of(feature: Feature, weights: Floats) -> Floats:
    """Return the mean of each of a feature's columns."""
    return entries_of(feature).sums(weights[None])[0] / weights.sum()


def linear_component(
    term: Term, feature: Feature, weights: Floats, group: str | None
) -> Component:
    """Standardise a number. Indicators keep their unit."""
    centre = float(np.average(feature.values, None, weights)) * feature.is_single
    scale = np.sqrt(np.mean((feature.values - centre) ** 2)) or 1.0
    return Component(term, Prior.of(np.eye(feature.width) / scale, group), centre)


def _examples(rows: TrainingRows) -> Parts[Examples]:
    if len(rows.pieces) > 1:
        return rows.pieces.map(_examples_of)
    whole = rows.pieces[0].examples
    n_rows = len(whole.weights)
    edges = [0, *[n_rows // 2] * (n_rows >= _SHARED_FROM), n_rows]
    return LocalParts(partial(whole.take, slice(*ends)) for ends in pairwise(edges))


def _examples_of(piece: EncodedRows) -> Examples:
    return piece.examples


def _rows(
    coder: Coder,
    centres: Sequence[float],
    present: NDArray | None,
    describe: Describe,
    examples: Examples,
) -> Rows:
    piece = coder(examples)
    parts = [Feature(np.ones(len(piece.y))), *piece.features]
    X = Entries.beside([*map(entries_of, parts, [0, *centres])])
    y = as_response(coder.target, piece.y, present)
    return Rows(X, y, examples.weights, piece.offset, **describe(examples))
