"""Turn what a lesson draws into pieces that marimo and Jupyter both can show."""

import base64
import html
import io
import threading
import warnings
from collections.abc import Callable
from typing import Any

import markdown
import numpy as np
from PIL import Image
from sklearn.exceptions import ConvergenceWarning

from snapline import plot
from snapline.errors import RedundantColumnsWarning
from snapline.lessons.checking import Exercise, Verdict

# Each browser tab is a thread, and Matplotlib and standard output are shared.
_ONE_AT_A_TIME = threading.RLock()
_COLORS = {True: "#009e73", False: "#d55e00", None: "#888888"}


def render(draw: Callable[..., Any], *arguments: Any, **values: Any) -> str:
    """Return as HTML what `draw` gives: a plot, Markdown, a Verdict or a list of them.

    >>> render(lambda n: [f"Only **{n}**"], n=1)
    '<div class="markdown prose dark:prose-invert"><p>Only <strong>1</strong></p></div>'
    """
    with _ONE_AT_A_TIME, warnings.catch_warnings():
        # The lessons bring these about on purpose, and explain them in their text.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", RedundantColumnsWarning)
        drawn = draw(*arguments, **values)
        return "".join(map(_piece, drawn if isinstance(drawn, list) else [drawn]))


def heading(exercise: Exercise) -> str:
    """Return an exercise's title and task as Markdown."""
    return f"### Exercise: {exercise.title}\n\n{exercise.task}"


def _piece(drawn: Any) -> str:
    if isinstance(drawn, str):
        return prose(drawn)
    return _verdict(drawn) if isinstance(drawn, Verdict) else _picture(drawn)


def prose(text: str) -> str:
    """Return Markdown as HTML."""
    body = markdown.markdown(text, extensions=["tables"])
    return f'<div class="markdown prose dark:prose-invert">{body}</div>'


def _picture(drawn: Any) -> str:
    """Put the picture in the page itself, which saves the browser a request."""
    titles = ". ".join(filter(None, (ax.get_title() for ax in np.ravel(drawn))))
    png = plot.to_png(drawn)
    width, height = Image.open(io.BytesIO(png)).size
    return (
        f'<img alt="{html.escape(titles or "A picture for the text above")}" '
        f'width="{width}" height="{height}" '
        'style="display: block; margin: 0 auto; max-width: 100%; height: auto" '
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    )


def _verdict(verdict: Verdict) -> str:
    color = _COLORS[verdict.passed]
    body = prose(f"**{verdict.heading}** {verdict.message}".removeprefix("**** "))
    if verdict.detail:
        look = "white-space: pre-wrap; font-size: 0.8rem; background: none"
        body += f'<pre style="{look}">{html.escape(verdict.detail)}</pre>'
    look = (
        f"border-left: 4px solid {color}; background: {color}18; padding: 0.4rem 1rem"
    )
    box = f'<div role="status" class="verdict" style="{look}">{body}</div>'
    return box + "".join(map(_picture, verdict.pictures))
