"""A lesson's widgets in Jupyter, with the same functions as `page` has for marimo."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
from IPython.display import HTML, Markdown
from IPython.display import display as put

from snapline.lessons import display
from snapline.lessons.checking import Coding, Exercise, Quiz
from snapline.lessons.controls import Control, Slider


class Panel(widgets.VBox):
    """Widgets by name, one above the other."""

    def __init__(self, fields: dict[str, Any], rows: list[Any] | None = None) -> None:
        super().__init__(rows or list(fields.values()))
        self.fields = fields


def controls(**wanted: Control) -> Panel:
    """Return a panel of sliders and choices, whose values `show` passes on by name."""
    return Panel({name: _widget(control) for name, control in wanted.items()})


def _widget(control: Control) -> Any:
    look = {
        "description": control.label,
        "style": {"description_width": "11rem"},
        "layout": {"width": "38rem"},
    }
    if isinstance(control, Slider):
        options = [(f"{value:g}", value) for value in control.values]
        return widgets.SelectionSlider(options=options, value=control.value, **look)
    return widgets.Dropdown(options=control.options, **look)


def show(draw: Callable[..., Any], panel: Panel | None = None) -> Any:
    """Show what `draw` returns for the panel's values: plots, Markdown or verdicts."""
    if panel is None:
        return HTML(display.render(draw))
    return widgets.interactive_output(
        lambda **values: put(HTML(display.render(draw, **values))), panel.fields
    )


def button(label: str) -> Any:
    return widgets.Button(description=label, layout={"width": "max-content"})


def when_pressed(button: Any, draw: Callable[[], Any]) -> Any:
    """Show what `draw` returns, once the button has been pressed."""
    output = widgets.Output()

    @output.capture(clear_output=True)
    def pressed(_: Any) -> None:
        put(show(draw))

    button.on_click(pressed)
    return output


def task(exercise: Exercise) -> Markdown:
    return Markdown(display.heading(exercise))


def solution(exercise: Exercise) -> Markdown:
    summary = "<summary>Show the solution</summary>"
    return Markdown(f"<details>{summary}\n\n{exercise.solution}\n\n</details>")


def ask(quiz: Quiz) -> Panel:
    """Show a quiz's task, and return its questions. Code goes in an ordinary cell."""
    put(task(quiz))
    fields, rows = {}, []
    for number, question in enumerate(quiz.questions, 1):
        fields[f"question_{number}"] = options = widgets.RadioButtons(
            options=list(question.replies), value=None, layout={"width": "auto"}
        )
        prompt = display.prose(f"**{number}.** {question.prompt}")
        rows += [widgets.HTMLMath(prompt), options]
    return Panel(fields, rows)


def feedback(exercise: Coding | Quiz, answer: Any) -> Markdown:
    """Check a function, or a quiz's panel, and offer the solution."""
    if isinstance(exercise, Coding):
        put(show(lambda: exercise.check(answer)))
    else:
        put(show(lambda **chosen: exercise.check(list(chosen.values())), answer))
    return solution(exercise)
