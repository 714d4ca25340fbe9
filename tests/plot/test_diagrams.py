from itertools import combinations

import matplotlib.pyplot as plt
import pytest

from snapline import plot
from tests.plot.reading import words


@pytest.mark.parametrize(
    "draw", [plot.data_kinds, plot.five_parts, plot.score_to_label]
)
@pytest.mark.parametrize("given", [False, True])
def test_no_text_overlaps_or_leaves_the_axes(draw, given):
    ax = draw(ax=plt.subplots()[1] if given else None)
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) >= 10
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(ax.bbox.count_contains(box.corners()) == 4 for box in boxes)


@pytest.mark.parametrize(
    ("score", "threshold", "chance", "label"),
    [
        (0, 0.5, "0.500", 1),
        (1, 0.8, "0.731", 0),
        (-1, 0.2, "0.269", 1),
        (50, 1, "1.000", 0),
    ],
)
def test_score_to_label(score, threshold, chance, label):
    lines = words(plot.score_to_label(score, threshold)).splitlines()
    assert f"p = {chance}" in lines
    assert f"class {label}" in lines
