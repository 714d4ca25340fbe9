"""Decide where a categorical factor has a term for every level, and where one fewer.

A factor drops its first level where the rest of the term is already in the model
(Chambers and Hastie, "Statistical Models in S", section 2.4.1). Where that rule would
repeat a column, as for `a:b` alone, the term is cut into parts that do not.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import combinations
from typing import TypeVar

F = TypeVar("F", bound=Hashable)


def coded(
    terms: Sequence[Sequence[F]], categorical: Collection[F], has_intercept: bool
) -> Iterator[dict[F, bool]]:
    """Yield products of factors, and for each factor whether it keeps every level.

    >>> [*coded(["a", "ab"], "ab", has_intercept=True)]
    [{'a': False}, {'a': True, 'b': False}]
    >>> [*coded(["a", "b"], "ab", has_intercept=False)]
    [{'a': True}, {'b': False}]
    """
    # A set of factors stands for the span of their product, with first levels dropped.
    spanned: set[frozenset[F]] = {frozenset()} if has_intercept else set()
    for term in terms:
        levels = [factor for factor in term if factor in categorical]
        numbers = frozenset(term).difference(levels)
        parts = [
            dict.fromkeys(subset, False)
            for size in range(len(levels) + 1)
            for subset in combinations(levels, size)
            if numbers.union(subset) not in spanned
        ]
        spanned.update(map(numbers.union, parts))
        while _merge_two(parts):
            pass
        for part in parts:
            yield {f: part.get(f, False) for f in term if f in part or f in numbers}


def _merge_two(parts: list[dict[F, bool]]) -> bool:
    """A part and its product with a factor's later levels make that with all."""
    for (position, margin), (_, part) in combinations(enumerate(parts), 2):
        if len(part) == len(margin) + 1 and margin.items() <= part.items():
            (factor,) = part.keys() - margin.keys()
            part[factor] = True
            del parts[position]
            return True
    return False
