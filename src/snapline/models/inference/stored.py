"""Estimates and their covariance in a model file: docs/model-file.md."""

import binascii
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import pybase64
from msgspec import Meta, Struct

from snapline.arrays import Array
from snapline.models.inference.estimates import MOST_SAVED, Estimates, triangle

_Number = Annotated[float, Meta(gt=-1e250, lt=1e250)]
_Positive = Annotated[float, Meta(gt=0, lt=1e250)]


class StoredEstimates(Struct, frozen=True):
    """Each matrix is cut to the rows `kept`, and rotated into a lower triangle."""

    theta: list[_Number]
    centre: list[_Number]
    spread: list[_Positive]
    kept: Annotated[list[int], Meta(max_length=MOST_SAVED)]
    roots: list[str]
    blind: str | None
    without_error: list[int]
    freedom: _Positive | None
    is_exact: bool
    noise: Annotated[float, Meta(ge=0, lt=1e250)] | None
    n_ancillary: Annotated[int, Meta(ge=0, le=MOST_SAVED)] = 0  # the roots' last rows

    @classmethod
    def of(cls, estimates: Estimates, widths: Array) -> Self:
        """Beyond `MOST_SAVED`, leave out the terms of the greatest `widths`."""
        widths = np.tile(np.append(0, widths), len(estimates.theta))
        kept = np.flatnonzero(~np.isnan(estimates.roots[0][:, :1]).any(1))
        if len(kept) > MOST_SAVED:
            kept = np.flatnonzero(widths < np.sort(widths)[MOST_SAVED])
        more = estimates.ancillary or [root[:0] for root in estimates.roots]
        pairs = zip(estimates.roots, more, strict=True)
        roots = [np.vstack([root[kept], own]) for root, own in pairs]
        return cls(
            theta=estimates.theta.ravel().tolist(),
            centre=estimates.centre.tolist(),
            spread=estimates.spread.tolist(),
            kept=kept.tolist(),
            roots=[_packed(estimates.scale * root) for root in roots],
            blind=_packed(estimates.blind[kept]) if estimates.blind.size else None,
            without_error=np.flatnonzero(~estimates.has_error).tolist(),
            freedom=None if estimates.freedom == np.inf else float(estimates.freedom),
            is_exact=estimates.is_exact,
            noise=estimates.noise,
            n_ancillary=len(more[0]),
        )

    def restored(self, n_scores: int, n_terms: int) -> Estimates:
        size = n_scores * (1 + n_terms)
        if (
            len(self.theta) != size
            or {len(self.centre), len(self.spread)} != {n_terms}
            or len(self.roots) not in (1, 3)
            or not all(0 <= place < size for place in self.kept + self.without_error)
        ):
            raise ValueError("its covariance does not match its terms and classes")
        extra = self.n_ancillary
        roots = [self._unpacked(root, size, np.nan, extra) for root in self.roots]
        estimates = Estimates(
            theta=np.reshape(self.theta, (n_scores, -1)),
            centre=np.array(self.centre),
            spread=np.array(self.spread),
            roots=tuple(root[:size] for root in roots),
            scale=1.0,
            blind=np.empty((size, 0)),
            has_error=~np.isin(range(size), self.without_error).reshape(n_scores, -1),
            freedom=self.freedom or np.inf,
            is_exact=self.is_exact,
            noise=self.noise,
            ancillary=tuple(root[size:] for root in roots if extra),
        )
        if self.blind is None:
            return estimates
        return replace(estimates, blind=self._unpacked(self.blind, size, 0.0))

    def _unpacked(self, text: str, size: int, fill: float, extra: int = 0) -> Array:
        count = len(self.kept) + extra
        lower = np.zeros((count, max(count, 1)))
        try:
            values = np.frombuffer(pybase64.b64decode(text, validate=True), "<f8")
            lower[np.tril_indices(count)] = values.reshape(count * (count + 1) // 2)
        except (binascii.Error, ValueError):
            raise ValueError("its covariance is not a triangle in base64") from None
        if not np.isfinite(lower).all():
            raise ValueError("its covariance is not finite")
        matrix = np.full((size + extra, lower.shape[1]), fill)
        matrix[[*self.kept, *range(size, size + extra)]] = lower
        return matrix


def _packed(root: Array) -> str:
    values = triangle(root)[np.tril_indices(len(root))].astype("<f8")
    return pybase64.b64encode_as_string(values.tobytes())
