"""`snapline test` and `snapline margins`."""

import json
from typing import Annotated, Any

import typer

from snapline.cli import arguments as shared


def test(
    model: shared.Model,
    hypothesis: Annotated[
        str,
        typer.Argument(
            metavar="HYPOTHESIS", help='Equations, as in "a = 0, b = c", or a column.'
        ),
    ],
    as_json: shared.Json = False,
) -> None:
    """Test linear hypotheses about a saved model, or a whole column."""
    from snapline.models.inference.hypotheses import in_words

    found = shared.table_model(model).test(hypothesis)
    typer.echo(json.dumps(found) if as_json else in_words(found))


@shared.taking_data
def margins(
    model: shared.Model,
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="DATA...", help="The rows to average over."),
    ] = None,
    level: shared.Level = 0.95,
    as_json: shared.Json = False,
    **reading: Any,
) -> None:
    """Print each column's average marginal effect on a saved model's prediction."""
    from snapline.models.inference.terms import terms_text

    found = shared.table_model(model).marginal_effects(data, level, **reading)
    typer.echo(json.dumps({"terms": found}) if as_json else terms_text(found))
