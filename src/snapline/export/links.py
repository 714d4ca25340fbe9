"""From a model's scores to its prediction and probabilities, for each family."""

from collections.abc import Sequence
from itertools import pairwise
from math import expm1
from typing import Any

from snapline.export.program import Lookup, Named, Node, Program, apply, times, total
from snapline.families import Family, LogLinear, Ordinal


def mean(family: Family, score: Node) -> Node:
    return apply("exp", score) if isinstance(family, LogLinear) else score


def probabilities(family: Family, scores: Sequence[Node]) -> list[Node]:
    if isinstance(family, Ordinal):
        found = _between_cuts(scores[0], family.cuts.tolist())
    else:
        found = _softmax(scores) if len(scores) > 1 else _between_cuts(scores[0], [0.0])
    return [Named(f"p_{k}", each) for k, each in enumerate(found)]


def classifier(
    classes: Sequence[Any], names: Sequence[str], chosen: Node, chances: Sequence[Node]
) -> Program:
    """`chosen` is the position of the predicted class. `chances` may be empty."""
    prediction = Lookup(chosen, dict(enumerate(classes)), None)
    columns = {f"probability_{n}": p for n, p in zip(names, chances, strict=False)}
    return Program({"prediction": prediction, **columns}, classes)


def _softmax(scores: Sequence[Node]) -> list[Node]:
    top = Named("top_score", apply("greatest", *scores))
    odds = [
        Named(f"odds_{k}", apply("exp", apply("-", score, top)))
        for k, score in enumerate(scores)
    ]
    whole = Named("all_odds", total(odds))
    return [apply("divide", each, whole) for each in odds]


def _between_cuts(score: Node, cuts: list[float]) -> list[Node]:
    """A difference of two sigmoids is written as a product, which keeps its digits."""
    below = [apply("sigmoid", apply("-", cut, score)) for cut in cuts]
    above = [apply("sigmoid", apply("-", score, c) if c else score) for c in cuts]
    inner = (
        times(-expm1(low - high), times(above[k], below[k + 1]))
        for k, (low, high) in enumerate(pairwise(cuts))
    )
    return [below[0], *inner, above[-1]]
