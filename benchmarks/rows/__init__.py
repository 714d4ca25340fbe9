"""The races. Each topic is a module here with a list named ROWS."""

from importlib import import_module

TOPICS = {
    "engine": "Least squares, ridge and logistic regression",
    "shapes": "Other shapes",
    "selection": "Sparse data, L1 penalties and cross-validation",
    "lasso": "Small and mid-sized L1 fits",
    "middling": "Mid-sized logistic and softmax fits",
    "counts": "Poisson regression",
    "steps": "Learning step by step",
    "prediction": "Prediction",
    "summaries": "Standard errors",
    "start": "Start-up",
    "tables": "From a file to a model",
    "files": "Saving and loading",
    "plots": "Plots",
    "probes": "Many classes",
    "devices": "Tensors",
    "scaling": "Dask clusters",
}


def all_rows():
    """Return (topic, row) for every row."""
    modules = {topic: import_module(f"{__name__}.{topic}") for topic in TOPICS}
    return [(topic, row) for topic, module in modules.items() for row in module.ROWS]
