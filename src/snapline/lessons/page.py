"""A lesson's widgets in marimo. `jupyter` has the same functions for Jupyter.

marimo reruns a cell when a widget that it names changes, but not the cell that made the
widget. So `controls` and `show` go in separate cells, as do `ask` and `feedback`.
"""

import html
from collections.abc import Callable
from typing import Any

import marimo as mo

from snapline.lessons import answers, display
from snapline.lessons.checking import Coding, Exercise, Quiz, Verdict
from snapline.lessons.controls import Control, Slider

_GRID = (
    "display: grid; grid-template-columns: max-content 1fr; gap: 0.2rem 1rem; "
    "line-height: 1.1; align-items: start; max-width: 36rem; margin: 0 auto; "
    "--text-xs: 0.9rem"  # the size of a slider's value
)


def controls(**wanted: Control) -> Any:
    """Return a panel of sliders and choices, whose values `show` passes on by name."""
    rows = "".join(
        f"<span>{html.escape(control.label)}</span>"
        f'<div data-control="{name}">{{{name}}}</div>'
        for name, control in wanted.items()
    )
    widgets = {name: _widget(control) for name, control in wanted.items()}
    return mo.Html(f'<div style="{_GRID}">{rows}</div>').batch(**widgets)


def _widget(control: Control) -> Any:
    if isinstance(control, Slider):
        steps, value = list(control.values), control.value
        return mo.ui.slider(steps=steps, value=value, show_value=True, full_width=True)
    return mo.ui.radio(list(control.options), control.options[0], inline=True)


def show(draw: Callable[..., Any], panel: Any = None) -> mo.Html:
    """Show what `draw` returns for the panel's values: plots, Markdown or verdicts."""
    return mo.Html(display.render(draw, **({} if panel is None else panel.value)))


def button(label: str) -> Any:
    return mo.ui.run_button(label=label)


def when_pressed(button: Any, draw: Callable[[], Any]) -> mo.Html | None:
    """Show what `draw` returns, once the button has been pressed."""
    if not button.value:
        return None
    with mo.status.spinner("Working"):
        return show(draw)


def task(exercise: Exercise) -> mo.Html:
    return mo.md(display.heading(exercise))


def solution(exercise: Exercise) -> mo.Html:
    return mo.accordion({"Show the solution": mo.md(exercise.solution)})


def ask(exercise: Coding | Quiz) -> Any:
    """Return the task with its editor or its questions."""
    body = f'<div style="margin-bottom: 0.7rem">{_literal(task(exercise))}</div>'
    fields: dict[str, Any] = {}
    if isinstance(exercise, Coding):
        editor = mo.ui.code_editor(answers.recall(exercise), show_copy_button=False)
        fields["code"] = editor.form(submit_button_label="Check", bordered=False)
        body += "{code}"
    else:
        for number, question in enumerate(exercise.questions, 1):
            name = f"question_{number}"
            fields[name] = mo.ui.radio(list(question.replies), inline=True)
            body += _literal(mo.md(f"**{number}.** {question.prompt}"))
            body += f'<div style="margin: 0.1rem 0 0.7rem 1.2rem">{{{name}}}</div>'
    return mo.Html(_section("exercise", exercise, body)).batch(**fields)


def _literal(text: mo.Html) -> str:
    """Keep `batch` from reading a formula's braces as slots."""
    return text.text.replace("{", "{{").replace("}", "}}")


def feedback(exercise: Coding | Quiz, answer: Any) -> mo.Html:
    """Check what `ask` collected, and offer the solution."""
    if isinstance(exercise, Coding):
        verdict = display.render(_check_code, exercise, answer.value["code"])
    else:
        verdict = display.render(exercise.check, list(answer.value.values()))
    return mo.Html(_section("feedback", exercise, verdict + solution(exercise).text))


def _check_code(exercise: Coding, code: str | None) -> list[Verdict | str]:
    if code is None:
        return []
    notes = []
    try:
        answers.keep(exercise, code)
    except OSError:
        notes.append("Your answer could not be saved, so a reload will lose it.")
    if not code.strip():
        return [Verdict(None, "Reload the page to get the starting code back.")]
    return [exercise.check(code), *notes]


def _section(kind: str, exercise: Exercise, body: str) -> str:
    return f'<section data-{kind}="{html.escape(exercise.title)}">{body}</section>'
