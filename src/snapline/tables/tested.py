"""What tests, marginal effects and intervals need of the fit behind the effects."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec import Struct

from snapline.models.inference.estimates import Estimates
from snapline.models.inference.stored import StoredEstimates
from snapline.tables.reading import ReadOptions
from snapline.tables.terms.encoding import Encoding

if TYPE_CHECKING:
    from snapline.models.inference import Inference


@dataclass(frozen=True)
class FittedData:
    """Where a fresh model's rows are: in the caller's own files, or dataframe."""

    data: Any
    reading: ReadOptions
    stamps: list[Any]

    @classmethod
    def of(cls, data: Any, options: ReadOptions) -> Self:
        if type(data).__module__.startswith(("pandas", "polars")):
            data = copy.copy(data)  # which shares the cells until either is edited
        elif isinstance(data, str | os.PathLike) and os.path.exists(data):
            data = os.path.abspath(data)
        reading = {
            each.name: getattr(options, each.name) for each in fields(ReadOptions)
        }
        return cls(data, ReadOptions(**reading), _stamps(data))

    @property
    def has_changed(self) -> bool:
        return _stamps(self.data) != self.stamps

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled model, like a saved one, carries no rows: this becomes None."""
        return type(None), ()


def _stamps(data: Any) -> list[Any]:
    paths = data if isinstance(data, list | tuple) else [data]
    return [
        (os.path.getsize(path), os.path.getmtime(path))
        for path in paths
        if isinstance(path, str | os.PathLike) and os.path.isfile(path)
    ]


@dataclass(frozen=True)
class Tested:
    """The effects' estimates, and their terms, which may not be the predictor's."""

    estimates: Estimates
    encoding: Encoding
    source: FittedData | None = None

    @classmethod
    def of(
        cls,
        found: "Inference",
        encoding: Encoding,
        weight_unit: float,
        omitted: Sequence[int] = (),
    ) -> Self | None:
        """The fit's weights were the table's own, divided by `weight_unit`."""
        if not found.estimates:
            return None
        (estimates,) = found.estimates
        if estimates.noise is not None:
            estimates = replace(estimates, noise=estimates.noise * weight_unit**0.5)
        if omitted:  # which are no part of the model, and so need not be 0 in a row
            blind = estimates.blind.copy()
            blind.reshape(*estimates.theta.shape, -1)[:, np.add(omitted, 1)] = 0
            estimates = replace(estimates, blind=blind[:, blind.any(0)])
        return cls(estimates, encoding)


class StoredCovariance(Struct, frozen=True):
    """The `covariance` of the model file. Without an `encoding`, it is the model's."""

    estimates: StoredEstimates
    encoding: Encoding | None = None

    @classmethod
    def of(cls, tested: Tested, encoding: Encoding) -> Self:
        own, encoders = tested.encoding, tested.encoding.encoders
        widths = [len(term.names(encoders)) for term in own.terms]
        estimates = StoredEstimates.of(tested.estimates, np.repeat(widths, widths))
        return cls(estimates, None if own == encoding else own)

    def restored(self, encoding: Encoding, n_scores: int, n_terms: int) -> Tested:
        return Tested(
            self.estimates.restored(n_scores, n_terms), self.encoding or encoding
        )
