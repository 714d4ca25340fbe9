"""`snapline.load`, for both kinds of model file."""

import os
from typing import Any

from snapline.model_file import document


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
    try:
        if content["kind"] == "table":
            from snapline.tables import saving

            return saving.restore(content)
        if content["kind"] == "estimator":
            from snapline.model_file import estimators

            return estimators.restore(content)
        raise ValueError(f"its kind, `{content['kind']}`, is unknown")
    except KeyError as error:
        raise ValueError(f"`{path}` is damaged: it lacks {error}.") from None
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise ValueError(f"`{path}` is damaged: {str(error).rstrip('.')}.") from None
