"""The errors and warnings that are particular to snapline."""

import sys
import traceback
from collections.abc import Iterable, Sequence

_LISTED = 12


class SeparationError(ValueError):
    """The classes are separated, so an unpenalised fit has no finite optimum.

    `columns` holds the positions of the columns that separate them.
    """

    def __init__(self, message: str, columns: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


class DivergenceError(ValueError):
    """A stepwise solver's steps were too long, so its loss ran away."""


class DriftWarning(UserWarning):
    """New rows differ greatly from those that the model was fitted to."""


class RedundantColumnsWarning(UserWarning):
    """Some columns repeat what others say, so their coefficients are not unique."""


def name_columns(columns: Iterable[int], names: Sequence[str] | None = None) -> str:
    """List columns for a message: by name, or as x0, x1, ... where they have none.

    >>> name_columns([0, 2]), name_columns([1], ["age", "income"])
    ('`x0` and `x2`', '`income`')
    """
    listed = [f"`{f'x{j}' if names is None else names[j]}`" for j in columns]
    if len(listed) > _LISTED:
        listed[_LISTED - 1 :] = [f"{len(listed) - _LISTED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def callers_level() -> int:
    """Return the `stacklevel` of the code that called into snapline."""
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), 1)
    for level, (frame, _) in frames:
        package = frame.f_globals.get("__name__", "").split(".")[0]
        if package not in ("snapline", "numpy"):
            return level
    return 1
