"""What the rows of a fit mean, and so which standard errors it gets."""

from dataclasses import dataclass

from snapline.errors import name_columns
from snapline.families import Family

# The power of 1 - leverage by which each robust kind divides a residual.
LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
KINDS = ("classical", *LEVERAGE_POWERS)
CLUSTERED = "clustered"


@dataclass(frozen=True)
class Sampling:
    """What was declared about the rows. Nothing here is guessed from their values.

    `count` is the number of observations: the rows, or the sum of their frequencies.
    With `is_weighted`, they have sampling weights, of which only the ratios matter.
    `clusters` names the columns of `Rows.clusters`. If fixed effects were taken out of
    the columns, `n_effects` counts them beside the intercept. Of those, `n_nested` lie
    within clusters, and so cost clustered errors no degrees of freedom.
    """

    count: float
    is_weighted: bool = False
    clusters: tuple[str, ...] = ()
    n_effects: int | None = None
    n_nested: int = 0

    def errors(self, asked: str | None, family: Family) -> str:
        """Return the kind of standard error: as asked, or else one that holds."""
        kind = kind_of(asked, bool(self.clusters))
        # Sampling weights are not inverse variances.
        usual = "HC3" if self.is_weighted else family.default_errors
        if self.n_effects is None and family.is_smooth and not family.has_ancillary:
            return kind or usual
        if LEVERAGE_POWERS.get(str(kind)):
            cause = (
                f"the {family.title} family does not define. Ask for HC1 errors."
                if self.n_effects is None
                else "fixed effects hide. Ask for HC1 or clustered errors, or make the "
                "levels terms with C()."
            )
            raise ValueError(f"{kind} errors need each row's leverage, which {cause}")
        return kind or ("HC1" if usual in LEVERAGE_POWERS else usual)


def kind_of(asked: str | None, is_clustered: bool = False) -> str | None:
    """Check the `errors` that a user asked for, and return them as spelt here."""
    kind = {each.upper(): each for each in KINDS}.get(str(asked).upper())
    if asked is not None and kind is None:
        raise ValueError(
            f"errors must be 'classical', 'HC0', 'HC1', 'HC2' or 'HC3'. Got {asked!r}."
        )
    if is_clustered and kind not in (None, "HC1"):
        raise ValueError(
            f"{kind} errors are for independent rows. Give errors or cluster, not both."
        )
    return CLUSTERED if is_clustered else kind


def describe(errors: str, names: tuple[str, ...], n_clusters: tuple[int, ...]) -> str:
    """Name a kind of standard error.

    >>> describe("HC3", (), ()), describe(CLUSTERED, ("state",), (48,))
    ('robust (HC3)', 'clustered by `state` (48 clusters)')
    """
    if errors != CLUSTERED:
        return errors if errors == "classical" else f"robust ({errors})"
    counts = " and ".join(f"{count:,}" for count in n_clusters)
    return f"clustered by {name_columns(range(len(names)), names)} ({counts} clusters)"
