import os
import runpy
import subprocess
import sys

import nbformat
import pytest

from snapline.lessons import copies, display, jupyter
from snapline.lessons.catalogue import LESSONS
from snapline.lessons.checking import Coding

# From the course's tables.
FIGURES = {
    "overfitting": [
        *("0.2851", "0.2901", "0.2127", "0.0872", "1.2911", "0.0302", "1.1135"),
        *("0.0242", "0.0843", "0.5283", "0.0893", "0.2865", "0.1857"),
    ],
    "by-hand": ["z = 0.15 x + 3", "the line x1 = -0.435294 x0 - 0.823529"],
    "learning": [
        *("1.9498", "-0.3008", "3.2322", "-0.8461", "0.0847", "-0.0457", "96.1%"),
        *("181 updates, and pass 73 is the first clean one", "separate the classes"),
    ],
    "predictors": ["sigmoid 0.73", "[0, 1, 0, 0]"],
}


@pytest.mark.slow
def test_a_copy_runs_as_a_script(tmp_path):
    (path,) = copies.copy(LESSONS[:1], tmp_path, ipynb=False)
    environment = os.environ | {"MPLBACKEND": "agg"}
    ended = subprocess.run([sys.executable, path], env=environment, capture_output=True)
    assert (ended.returncode, ended.stderr.decode()) == (0, "")


def test_a_lesson_shows_every_exercise_and_the_courses_figures(lesson, exercises):
    outputs, _ = runpy.run_path(lesson.path)["app"].run()
    page = "".join(getattr(output, "text", "") for output in outputs)
    for text in [*FIGURES[lesson.name], *(each.title for each in exercises.values())]:
        assert text in page
    assert page.count("Show the solution") == len(exercises)


@pytest.fixture
def renderings(monkeypatch):
    """Record what is rendered, and raise the errors that a widget would swallow."""
    rendered, render = [], display.render

    def record(*arguments, **values):
        rendered.append(None)
        rendered[-1] = render(*arguments, **values)
        return rendered[-1]

    monkeypatch.setattr(display, "render", record)
    monkeypatch.setattr(jupyter, "put", lambda shown: None)
    yield rendered
    assert None not in rendered


@pytest.mark.slow
def test_the_jupyter_copy_checks_answers_and_follows_its_sliders(
    lesson, exercises, renderings
):
    notebook = nbformat.reads(copies.as_ipynb(lesson), as_version=4)
    nbformat.validate(notebook)
    assert notebook.cells[1].source.startswith("# ")
    coding = [each for each in exercises.values() if isinstance(each, Coding)]
    solutions = {exercise.starter: exercise.code for exercise in coding}
    names = {}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            assert "marimo" not in cell.source
            exec(solutions.get(cell.source, cell.source), names)
    assert sum("Right." in shown for shown in renderings) == len(coding)

    panels = [panel for name, panel in names.items() if name.endswith("_panel")]
    assert panels
    for panel in panels:
        for widget in panel.fields.values():
            start, ends = widget.index, []
            for end in (len(widget.options) - 1, 0):
                widget.index = end
                ends.append(renderings[-1])
            # From a zero start, the perceptron's rate only scales its weights.
            is_idle = (
                panel is names.get("perceptron_panel")
                and widget is panel.fields["rate"]
            )
            assert (ends[0] == ends[1]) == is_idle, widget.description
            widget.index = start
