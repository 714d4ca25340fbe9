"""Turn `cv` into splits of the rows that have weight."""

from numbers import Integral
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.estimators.arguments import parameters
from snapline.models.selection.folds import Split

# By default, a rare class may bring the folds down to the second number.
_FOLDS, _FEWEST_FOLDS = 5, 3


def make_splits(
    model: Any,
    X: Any,
    y: Array,
    groups: Any,
    weights: Array | None,
    classes: Array | None = None,
) -> list[Split]:
    """Return the model's splits, as positions among the rows with weight.

    With `classes`, `y` holds labels, and every split must train on each of them.
    """
    from sklearn.model_selection import check_cv

    kept = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    if groups is not None and np.shape(groups) != y.shape[:1]:
        raise ValueError(
            f"groups must have one entry for each of the {len(y):,} rows, but its "
            f"shape is {np.shape(groups)}."
        )
    codes = None if classes is None else np.searchsorted(classes, y[kept])
    if model.cv is None or isinstance(model.cv, Integral):
        n_folds = _n_folds(model, len(kept))
        if classes is not None and codes is not None:
            if model.cv is None:
                n_folds = int(np.clip(np.bincount(codes).min(), _FEWEST_FOLDS, n_folds))
            _require_enough_of_each(classes, codes, n_folds)
        groups = None if groups is None else np.asarray(groups)[kept]
        splits = _plain_splits(n_folds, kept, codes, groups)
    else:
        positions = np.full(len(y), -1)
        positions[kept] = np.arange(len(kept))
        splits = [
            Split(_among(positions, train), _among(positions, test), len(kept))
            for train, test in check_cv(model.cv).split(X, y, groups)
        ]
    for fold, split in enumerate(splits, 1):
        if split.test.size and not split.train.size:
            raise ValueError(f"Split {fold} of cv has no training row with any weight.")
        if split.test.size and classes is not None and codes is not None:
            _require_every_class(classes, codes, split.train, fold)
    if not (splits := [split for split in splits if split.test.size]):
        raise ValueError("cv gave no split that holds out a row with any weight.")
    return splits


def _n_folds(model: Any, n_rows: int) -> int:
    n_folds = _FOLDS if model.cv is None else int(model.cv)
    if n_folds < 2:
        raise parameters.invalid(model, "cv", "2 or more folds, a splitter, or splits")
    if n_folds > n_rows:
        raise ValueError(
            f"cv={n_folds} asks for more folds than there are rows "
            f"(n_samples={n_rows}). Use fewer folds."
        )
    return n_folds


def _plain_splits(
    n_folds: int, rows: Array, codes: Array | None, groups: Array | None
) -> list[Split]:
    """Split in order, keeping groups together and classes in proportion."""
    from sklearn import model_selection as kinds

    if groups is None:
        kind = kinds.KFold if codes is None else kinds.StratifiedKFold
    else:
        kind = kinds.GroupKFold if codes is None else kinds.StratifiedGroupKFold
    pairs = kind(n_folds).split(rows, codes, groups)
    return [Split(train, test, len(rows)) for train, test in pairs]


def _among(positions: Array, rows: Any) -> Array:
    try:
        chosen = positions[np.asarray(rows)] if len(rows) else positions[:0]
    except IndexError as error:
        raise ValueError(f"A split of cv does not name rows of X: {error}.") from None
    return chosen[chosen >= 0]


def _require_enough_of_each(classes: Array, codes: Array, n_folds: int) -> None:
    counts = np.bincount(codes)
    if (count := counts.min()) < n_folds:
        fewer = f"set cv={count}, " if count > 1 else ""
        raise ValueError(
            f"The class {classes.tolist()[counts.argmin()]!r} has only {count} "
            f"{'row' if count == 1 else 'rows'}, too few for {n_folds} folds. "
            f"Add rows, {fewer}or merge or drop that class."
        )


def _require_every_class(classes: Array, codes: Array, train: Array, fold: int) -> None:
    counts = np.bincount(codes[train], minlength=len(classes))
    if not counts.all():
        raise ValueError(
            f"Split {fold} of cv has no training row of the class "
            f"{classes.tolist()[counts.argmin()]!r}. Use a stratified splitter, or "
            "merge or drop that class."
        )
