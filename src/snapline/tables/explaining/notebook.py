"""A model as a notebook shows it: the screen's facts and tables, in HTML."""

from snapline.models.inference.layout import Page, TextTable
from snapline.tables.explaining import explanation
from snapline.tables.fitted import FittedTable

MOST_EFFECTS = 40


def notebook_html(model: FittedTable) -> str:
    tables, notes = [], explanation.notes(model)
    if model.scores:
        header, *rows = explanation.score_rows(model)
        tables.append(TextTable(f"Validation: {model.record.validation}", header, rows))
    if explanation.has_effects(model):
        header, *rows = explanation.effect_rows(model, MOST_EFFECTS)
        title = explanation.effects_title(model, MOST_EFFECTS)
        tables.append(TextTable(title, header, rows))
        notes += [explanation.effect_origin(model), explanation.effect_unit(model)]
    if model.record.curves:
        header, *rows = explanation.curve_rows(model, MOST_EFFECTS)
        title = explanation.curves_title(model, MOST_EFFECTS)
        tables.append(TextTable(title, header, rows))
        notes.append(explanation.curves_unit(model))
    notes = [*filter(None, notes)]
    leaks = " ".join(explanation.warnings(model))
    facts = ({"LEAK": leaks} if leaks else {}) | dict(explanation.facts(model))
    return Page(f"Model of `{model.target.column}`", facts, tables, notes).html()
