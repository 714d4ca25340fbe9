"""`snapline.load`, for both kinds of model file."""

import os
from typing import Any

from snapline.models import document

_LONGEST_REASON = 300  # it may quote the file


def load(path: str | os.PathLike[str]) -> Any:
    """Return the table model or the estimator that `model.save(path)` wrote.

    It predicts the same to the last bit. Loading runs nothing that the file holds.

    >>> import tempfile
    >>> import snapline as sl
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sl.Ridge(alpha=2.0).fit([[0], [2]], [0, 4]).save(f"{folder}/model.json")
    ...     load(f"{folder}/model.json").predict([[3]]).round(6)
    array([4.])
    """
    content = document.read(path)
    kind = content.get("kind")
    try:
        if kind == "table":
            from snapline.tables import saving
            from snapline.tables.model import TableModel

            return saving.restore(content, TableModel)
        if kind == "estimator":
            from snapline.estimators import saving as estimator_saving

            return estimator_saving.restore(content)
        raise ValueError(f"its kind, `{kind}`, is unknown")
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        reason = str(error).rstrip(".")[:_LONGEST_REASON]
        raise ValueError(f"`{path}` is damaged: {reason}.") from None
