"""Fill in the page. Jinja escapes every value, so a table's text stays text."""

import os
import re
from importlib.resources import files

import jinja2
from markupsafe import Markup

from snapline.files import atomic_write
from snapline.report import figures
from snapline.tables.explaining import explanation
from snapline.tables.model import TableModel

MOST_EFFECTS = 500


def write_report(model: TableModel, path: str | os.PathLike[str]) -> None:
    """Write a page about a model from `snapline.fit`. It needs no network.

    A model file keeps no rows, so the page of a loaded model lacks the plots of them.

    >>> import os, tempfile
    >>> import pandas as pd
    >>> import snapline as sl
    >>> flats = pd.DataFrame({"area": [30, 45, 52, 64, 70], "rent": [5, 8, 8, 10, 12]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(sl.fit(flats, target="rent"), f"{folder}/rent.html")
    ...     os.listdir(folder)
    ['rent.html']
    """
    if not isinstance(model, TableModel):
        raise TypeError(
            f"write_report takes a model of snapline.fit, not {type(model).__name__}."
        )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["prose"] = _prose
    template = files("snapline.report").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        target=model.target.column,
        summary=model.record,
        warnings=explanation.warnings(model),
        notes=explanation.notes(model),
        facts=explanation.facts(model),
        scores=explanation.score_rows(model),
        baseline=explanation.baseline(model),
        validation_figures=figures.of_validation(model),
        confusions=explanation.confusion_rows(model),
        mistakes=explanation.mistake_rows(model),
        has_effects=explanation.count_effects(model) > 0,
        effects_title=explanation.effects_title(model, MOST_EFFECTS),
        effects=explanation.effect_rows(model, MOST_EFFECTS),
        effect_origin=explanation.effect_origin(model),
        effect_unit=explanation.effect_unit(model),
        effect_figures=figures.of_effects(model),
        curves_title=explanation.curves_title(model, None),
        curves=explanation.curve_rows(model, None),
        curves_unit=explanation.curves_unit(model),
        curve_figures=figures.of_curves(model),
        columns=explanation.column_rows(model),
    )
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _prose(text: str) -> Markup:
    """Set the names between backticks as code."""
    parts = re.split("`([^`]*)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if i % 2 else part
        for i, part in enumerate(parts)
    )
