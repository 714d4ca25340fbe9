"""Write docs/api.md from the docstrings. `make format` runs this."""

import inspect
import re
import sys
import textwrap
from functools import cached_property
from pathlib import Path

import snapline
from snapline import datasets, layers, plot
from snapline.estimators.base import LinearModel
from snapline.estimators.boundary import Boundary
from snapline.estimators.classification import (
    LinearClassifier,
    ProbabilisticClassifier,
)
from snapline.estimators.regressor import LinearRegressor
from snapline.models.inference.summary import Summary
from snapline.models.inference.typesetting import Comparison

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """\
# API reference

`docs/api.py` writes this page from the docstrings, whose examples run as tests. The
estimators also have scikit-learn's `get_params` and `set_params`.
`snapline.PolynomialFeatures` is scikit-learn's own.
"""
# Their methods are listed once, not under each estimator.
RESULTS = (Summary, Comparison, Boundary)
SHARED = [LinearModel, LinearRegressor, LinearClassifier, ProbabilisticClassifier]
# The estimators and networks call these, and users do not.
INTERNAL = {"method", "run", "build"}
PROPERTY = property | cached_property


def sections():
    """Return each section's title and its public things, by name."""

    def public(module):
        things = {name: getattr(module, name) for name in sorted(module.__all__)}
        return {name: thing for name, thing in things.items() if is_ours(thing)}

    top = public(snapline)
    tables = {
        name: top.pop(name)
        for name, thing in list(top.items())
        if thing.__module__.split(".")[1] in ("tables", "report", "loading")
    }
    models = {
        name: top.pop(name)
        for name, thing in list(top.items())
        if thing.__module__.startswith("snapline.estimators")
    }
    return {
        "Tables and model files": tables,
        "Estimators and their solvers": models,
        "Methods that estimators share": {kind.__name__: kind for kind in SHARED},
        "Results": {kind.__name__: kind for kind in RESULTS},
        "Other functions, and errors": top,
        **{module.__name__: public(module) for module in (plot, layers, datasets)},
    }


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("snapline")


def members(kind):
    """Return the public methods and properties that no shared class lists already."""
    above = [each for each in SHARED if issubclass(kind, each) and each is not kind]
    found = {}
    for name in sorted({*dir(kind)} - INTERNAL):
        owner = next((each for each in kind.__mro__ if name in vars(each)), None)
        member = getattr(kind, name, None)
        is_listed = any(issubclass(each, owner) for each in above)
        is_code = isinstance(member, PROPERTY) or inspect.isroutine(member)
        is_added = name.endswith("_request")  # by scikit-learn, to every subclass
        if (
            name[0] != "_"
            and is_code
            and is_ours(owner)
            and not (is_listed or is_added)
        ):
            found[name] = member
    return found


def docstring(thing):
    """Return a docstring as written in snapline, not one inherited from a library."""
    return inspect.cleandoc(thing.__doc__ or "")


def call(name, thing):
    """Return the signature without its types, or the bare name if it is not called."""
    is_result = thing in (*RESULTS, snapline.TableModel, *SHARED)
    is_error = isinstance(thing, type) and issubclass(thing, Exception)
    if is_result or is_error or isinstance(thing, PROPERTY):
        return name
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def prose(thing):
    """Return the docstring as Markdown, with its examples fenced."""
    return re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", docstring(thing))


def entry(name, thing):
    yield f"### {name}"
    if (signature := call(name, thing)) != name:
        lines = textwrap.fill(signature, 92, subsequent_indent="    ")
        yield f"```text\n{lines}\n```"
    yield prose(thing)
    if isinstance(thing, type):
        shared = [k for k in SHARED if issubclass(thing, k) and k is not thing]
        if shared:
            yield f"It has the methods of {links(k.__name__ for k in shared)}."
        for method, member in members(thing).items():
            yield f"- `{call(method, member)}`"
            yield textwrap.indent(prose(member), "  ")


def links(names):
    return ", ".join(f"[`{name}`](#{name.lower()})" for name in names)


def page():
    every = sections()
    anchors = [re.sub(r"[^\w-]", "", title.replace(" ", "-")) for title in every]
    rows = [
        f"| [{title}](#{anchor.lower()}) | `{'`, `'.join(things)}` |"
        for (title, things), anchor in zip(every.items(), anchors, strict=True)
    ]
    parts = [INTRODUCTION.strip(), "\n".join(["| Section | Names |\n|---|---|", *rows])]
    for title, things in every.items():
        parts.append(f"## {title}")
        if title in sys.modules:
            parts.append(prose(sys.modules[title]))
        parts += [part for name, thing in things.items() for part in entry(name, thing)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
