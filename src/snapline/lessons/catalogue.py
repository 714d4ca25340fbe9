"""The lessons, in the order of the course."""

from dataclasses import dataclass
from pathlib import Path

NOTEBOOKS = Path(__file__).with_name("notebooks")


@dataclass(frozen=True)
class Lesson:
    name: str
    title: str
    summary: str

    @property
    def path(self) -> Path:
        return NOTEBOOKS / f"{self.name.replace('-', '_')}.py"


LESSONS = (
    Lesson(
        "overfitting",
        "Regression and overfitting",
        "Fit a curve to ten points, watch it go wrong, and cure it in two ways.",
    ),
    Lesson(
        "by-hand",
        "The logistic classifier, by hand",
        "Set the weights yourself, and see what each one does to the boundary.",
    ),
    Lesson(
        "learning",
        "Learning the weights",
        "Write gradient descent and the perceptron, and watch the boundary move.",
    ),
    Lesson(
        "predictors",
        "Linear predictors in general",
        "Kinds of data, activations, many classes, and a Keras script on pictures.",
    ),
)


def find(name: str) -> Lesson:
    """Return the lesson with this name or number.

    >>> find("2").name
    'by-hand'
    """
    wanted = name.strip().lower().replace("_", "-")
    for number, lesson in enumerate(LESSONS, 1):
        if wanted in (lesson.name, str(number)):
            return lesson
    names = ", ".join(lesson.name for lesson in LESSONS)
    raise ValueError(
        f"There is no lesson `{name}`. Choose from {names}, or 1 to {len(LESSONS)}."
    )
