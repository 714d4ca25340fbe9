"""`snapline fit`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from snapline.cli import arguments as shared
from snapline.cli.arguments import PROBES, option
from snapline.cli.messages import tell
from snapline.files import atomic_write

TARGET, COLUMNS, MODEL, OUTPUT = "Target", "Columns", "Model and validation", "Output"
ROWS, EFFECTS = "What a row means", "Effects and standard errors"
One = str | None
Many = list[str] | None


@shared.taking_data
def fit(
    data: shared.Data,
    target: Annotated[One, option("The column to predict.", "COL", TARGET)] = None,
    formula: Annotated[
        One, option("Fit this model, such as 'log(y) ~ a + C(b)'.", "TEXT", TARGET)
    ] = None,
    task: Annotated[
        One, option("regression or classification.", "TASK", TARGET)
    ] = None,
    loss: Annotated[
        str,
        option(
            "auto (the default), poisson, negative-binomial, gamma, tweedie, "
            "ordinal, huber or quantile.",
            "KIND",
            TARGET,
        ),
    ] = "auto",
    power: Annotated[
        float | None, option("Tweedie's, from 1 to 2. By default 1.5.", "P", TARGET)
    ] = None,
    quantile: Annotated[
        float | None, option("The quantile to fit. By default 0.5.", "Q", TARGET)
    ] = None,
    positive: Annotated[
        One, option("The positive one of two classes.", "LABEL", TARGET)
    ] = None,
    drop: Annotated[Many, option("Leave a column out.", "COL", COLUMNS)] = None,
    keep: Annotated[
        Many, option("Use a column that would be left out.", "COL", COLUMNS)
    ] = None,
    categorical: Annotated[
        Many, option("Give each level a term.", "COL", COLUMNS)
    ] = None,
    ordinal: Annotated[
        Many,
        option(
            "Order the levels: for one slope, or of the target.", "COL=A,B,C", COLUMNS
        ),
    ] = None,
    continuous: Annotated[
        Many, option("Take numbers as measurements.", "COL", COLUMNS)
    ] = None,
    discrete: Annotated[Many, option("Take numbers as counts.", "COL", COLUMNS)] = None,
    pool_below: Annotated[
        int | None, option("Pool levels with fewer rows (3).", "N", COLUMNS)
    ] = None,
    embed: Annotated[
        Many, option("Embed a column of text, or of pictures' paths.", "COL", PROBES)
    ] = None,
    encoder: Annotated[
        One, option("A Hugging Face name, or a folder.", "NAME", PROBES)
    ] = None,
    ngrams: Annotated[
        Many, option("Use a column's words and pieces of words.", "COL", PROBES)
    ] = None,
    labels: shared.Labels = None,
    degree: Annotated[
        int, option("Add powers and products of numeric columns.", "N", MODEL)
    ] = 1,
    interact: Annotated[
        Many, option("Add the product of two columns.", "COL,COL", MODEL)
    ] = None,
    curves: Annotated[
        bool, option("Fit a curve to each column, and pairs.", None, MODEL, "--curves")
    ] = False,
    pairs: Annotated[
        int | None, option("With --curves, the most interactions (30).", "N", MODEL)
    ] = None,
    weight: Annotated[
        One, option("Sampling weights: only their ratios matter.", "COL", ROWS)
    ] = None,
    frequency: Annotated[
        One, option("A row stands for this many equal rows.", "COL", ROWS)
    ] = None,
    exposure: Annotated[
        One, option("The time or population behind each count.", "COL", ROWS)
    ] = None,
    offset: Annotated[One, option("Add this to each row's score.", "COL", ROWS)] = None,
    errors: Annotated[One, option("classical, or HC0 to HC3.", "KIND", EFFECTS)] = None,
    cluster: Annotated[
        Many, option("Cluster the errors, by one column or two.", "COL", EFFECTS)
    ] = None,
    reference: Annotated[
        Many, option("Compare the other levels with this one.", "COL=LEVEL", EFFECTS)
    ] = None,
    firth: Annotated[
        bool,
        option("Use Firth's correction, for two classes.", None, EFFECTS, "--firth"),
    ] = False,
    validate: Annotated[
        bool | None, option("Validate a formula too.", None, MODEL, "--validate")
    ] = None,
    group: Annotated[
        One, option("Validate on unseen groups, and cluster by them.", "COL", MODEL)
    ] = None,
    time: Annotated[One, option("Validate on later rows.", "COL", MODEL)] = None,
    shuffle: Annotated[
        bool,
        option(
            "Validate on shuffled rows, whatever they are.", None, MODEL, "--shuffle"
        ),
    ] = False,
    penalty: Annotated[
        str,
        option("auto (the default), none, ridge, lasso or elasticnet.", "KIND", MODEL),
    ] = "auto",
    threshold: Annotated[
        One,
        option(
            "0.3, f1, recall=0.9, or cost=1,5 (a false positive, a miss).",
            "RULE",
            MODEL,
        ),
    ] = None,
    seed: Annotated[int, option("Deal the rows into other folds.", "N", MODEL)] = 0,
    save: Annotated[
        Path | None, option("Write the model file.", "MODEL", OUTPUT)
    ] = None,
    report: Annotated[
        Path | None, option("Write a page with plots.", "HTML", OUTPUT)
    ] = None,
    as_json: Annotated[
        bool, option("Print one JSON object.", None, OUTPUT, "--json")
    ] = False,
    **reading: Any,
) -> None:
    """Fit, validate and explain a model of one column of a table.

    Repeat an option to name several columns.
    """
    options: dict[str, Any] = {k: v for k, v in locals().items() if v is not None}
    for name in ("data", "save", "report", "as_json", "reading"):
        options.pop(name, None)
    options["ordinal"] = dict(map(_order, ordinal or []))
    options["reference"] = dict(map(_reference, reference or []))
    options["interact"] = [_pair(text) for text in interact or []]

    from snapline.tables import fitting
    from snapline.tables.explaining import explanation
    from snapline.tables.reading import refuse_overwriting

    refuse_overwriting([data, labels], [save, report])

    # Neither file is replaced until both are whole, and a bad path fails at once.
    with ExitStack() as drafts:
        model_draft = save and drafts.enter_context(atomic_write(save))
        report_draft = report and drafts.enter_context(atomic_write(report))
        model = fitting.fit(data, **options, **reading)
        try:
            if model_draft:
                model.save(model_draft)
            if report_draft:
                from snapline.report import write_report

                write_report(model, report_draft)
        finally:  # a full disk does not cost the fit
            for warning in explanation.warnings(model) if as_json else ():
                tell(f"Leak: {warning}")
            typer.echo(
                json.dumps(explanation.as_json(model)) if as_json else str(model)
            )
    for path in filter(None, [save, report]):
        tell(f"Wrote {path}")


def _order(text: str) -> tuple[str, list[str]]:
    name, _, levels = text.partition("=")
    if not levels:
        raise ValueError(f"Give --ordinal as COLUMN=LOWEST,...,HIGHEST, not `{text}`.")
    return name, shared.split(levels)


def _reference(text: str) -> tuple[str, str]:
    name, _, level = text.partition("=")
    if not level:
        raise ValueError(f"Give --reference as COLUMN=LEVEL, not `{text}`.")
    return name, level


def _pair(text: str) -> list[str]:
    for mark in ",:*":
        if len(pair := shared.split(text, mark)) == 2:
            return pair
    raise ValueError(f"Give --interact as COLUMN,COLUMN, not `{text}`.")
