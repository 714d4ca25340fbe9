"""The sizes beyond which a table is refused, and not left to run for hours."""

LEVELS = 100_000  # terms from one column, or from one interaction
CLASSES = 1_000
DEGREE = 20
KNOTS, PAIRS = 200, 50
POLYNOMIAL_TERMS = 2_000
COEFFICIENTS = 5_000_000  # terms times classes
MAGNITUDE = 1e100
EMBEDDING_MAGNITUDE = 1e12
NGRAMS, NGRAM_COEFFICIENTS = 50_000, 1_000_000  # beyond these, the rarest are dropped
CURVE_TERMS = 3_000  # with curves, over the root of the number of classes
FEWEST_ROWS = 5
LIBSVM_INDEX = 50_000_000

# A taller table is validated on a sample of this many cells, but within these rows.
SAMPLE_CELLS, SAMPLE_ROWS = 5_000_000, (10_000, 200_000)

# Standard errors invert a square matrix with this many rows at most.
COEFFICIENTS_WITH_ERRORS = 2_000
