"""The races. Each topic is a module here with a list named ROWS."""

from importlib import import_module

TOPICS = [
    "engine",
    "shapes",
    "selection",
    "steps",
    "prediction",
    "summaries",
    "start",
    "tables",
    "plots",
    "probes",
    "devices",
]


def all_rows():
    """Return (topic, row) for every row."""
    modules = {topic: import_module(f"{__name__}.{topic}") for topic in TOPICS}
    return [(topic, row) for topic, module in modules.items() for row in module.ROWS]
