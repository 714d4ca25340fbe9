"""How a table becomes a design matrix: its columns' encoders, and terms over them."""

from msgspec import Struct

from snapline.tables.columns import Columns
from snapline.tables.terms.encoders import (
    DateEncoder,
    LevelEncoder,
    NumberEncoder,
    RankEncoder,
    level_name,
)
from snapline.tables.terms.features import Feature
from snapline.tables.terms.remarks import Count
from snapline.tables.terms.strict_encoders import (
    StrictDateEncoder,
    StrictLevelEncoder,
    StrictNumberEncoder,
)
from snapline.tables.terms.tree import AllLevels, Term
from snapline.tables.terms.vector_encoders import (
    EmbeddingEncoder,
    NgramEncoder,
    VectorEncoder,
)

Encoder = (
    NumberEncoder
    | DateEncoder
    | RankEncoder
    | LevelEncoder
    | VectorEncoder
    | EmbeddingEncoder
    | NgramEncoder
    | StrictNumberEncoder
    | StrictDateEncoder
    | StrictLevelEncoder
)


class Encoding(Struct, frozen=True):
    columns: list[Encoder]
    terms: list[Term]
    has_intercept: bool = True

    @property
    def encoders(self) -> dict[str, Encoder]:
        return {encoder.column: encoder for encoder in self.columns}

    def features(self, columns: Columns) -> list[Feature]:
        encoders = self.encoders
        return [term.evaluate(encoders, columns) for term in self.terms]

    def names(self) -> list[str]:
        """Name each column of the design matrix."""
        encoders = self.encoders
        return [name for term in self.terms for name in term.names(encoders)]

    def references(self) -> dict[str, str]:
        """Return, for each level's term, the level that it is compared with."""
        return {
            name: level_name(encoder.levels[0])
            for encoder in self.columns
            if isinstance(encoder, LevelEncoder)
            and AllLevels(encoder.column) not in self.terms
            for name in encoder.names
        }

    def surprises(self, columns: Columns) -> list[Count]:
        return [
            surprise
            for encoder in self.columns
            for surprise in encoder.surprises(columns[encoder.column])
        ]
