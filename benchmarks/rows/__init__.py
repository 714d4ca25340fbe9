"""The races. Each topic is a module here with a list named ROWS."""

from importlib import import_module

TOPICS = {
    "engine": "Least squares, ridge and logistic regression",
    "selection": "L1 penalties and cross-validation",
    "paths": "L1 paths and searches",
    "words": "L1 on real words",
    "probes": "Many classes",
    "margins": "Support vector machines and ridge classifiers",
    "counts": "Poisson regression",
    "likelihoods": "Overdispersed counts and ratings",
    "robust": "Huber and quantile regression",
    "formulas": "Formulas",
    "smooths": "Smooth terms",
    "levels": "Categorical columns",
    "panels": "Fixed effects",
    "steps": "Learning step by step",
    "summaries": "Standard errors",
    "prediction": "Prediction",
    "records": "One record at a time",
    "small": "Small inputs",
    "start": "Start-up",
    "tables": "From a file to a model",
    "plots": "Plots",
    "devices": "Tensors",
    "scaling": "Dask clusters",
}


def all_rows():
    """Return (topic, row) for every row."""
    modules = {topic: import_module(f"{__name__}.{topic}") for topic in TOPICS}
    return [(topic, row) for topic, module in modules.items() for row in module.ROWS]
