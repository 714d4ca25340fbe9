"""Small summaries of the training rows: the `profile` of the model file."""

from typing import Annotated

from msgspec import Meta, Struct

from snapline.tables.terms.encoders import Number

Share = Annotated[float, Meta(ge=0, le=1)]
Rows = Annotated[int, Meta(ge=0, le=10**15)]


class Moments(Struct, frozen=True):
    rows: Rows
    mean: Number
    deviation: Annotated[float, Meta(ge=0, lt=1e250)]


class ColumnProfile(Struct, tag_field="kind", frozen=True):
    """`missing` is a share of all the rows. The other shares leave those out."""

    column: str
    missing: Share


class DateProfile(ColumnProfile, tag="date", frozen=True):
    """New rows have later dates, so only their missing values are compared."""


class NumberProfile(ColumnProfile, tag="number", frozen=True):
    """`below` leaves out the zeros, which could hide any change in the other values."""

    moments: Moments
    zeros: Share
    edges: list[Number]
    below: list[Share]

    def __post_init__(self) -> None:
        if len(self.edges) != len(self.below):
            raise ValueError(f"each edge of `{self.column}` needs one share")


class LevelProfile(ColumnProfile, tag="levels", frozen=True):
    """The commonest levels. New rows should have a share `unseen` of unseen ones."""

    rows: Rows
    levels: list[str]
    shares: list[Share]
    unseen: Share

    def __post_init__(self) -> None:
        if len(self.levels) != len(self.shares):
            raise ValueError(f"each level of `{self.column}` needs one share")


class Profile(Struct, frozen=True):
    """`averages` has, for each of `parts.parts_of`, its mean in each score."""

    rows: Rows
    columns: list[NumberProfile | LevelProfile | DateProfile]
    predictions: list[Moments]  # of the prediction, or of each probability
    averages: list[list[Number]]
