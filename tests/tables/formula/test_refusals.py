"""A formula that cannot be fitted gets a message that names the cause."""

import re

import numpy as np
import pytest

import snapline as sl
from snapline.tables.formula.parsing import parse

NAMES = ["y", "a", "b", "c"]


@pytest.mark.parametrize(
    ("right", "terms", "has_intercept"),
    [
        ("a*b - a", "b a:b", True),
        ("a:b + b:a + c", "c a:b", True),
        ("-1 + a", "a", False),
        ("a + -1", "a", False),
        ("0+a", "a", False),
        ("0 + a + 1", "a", True),
        ("(a + b)^2", "a b a:b", True),
        (".*a - b", "a c b:a c:a", True),
        ("a + b %in% a", "a a:b", True),
        ("I(a^2) + I(a ** 2)", "I(a^2)", True),
        ("`a` +\n log( `b` )", "a log( b )", True),
    ],
)
def test_the_terms_of_a_formula(right, terms, has_intercept):
    found = parse(f"y~{right}", NAMES)
    labels = [":".join(factor.label for factor in term) for term in found.terms]
    assert (" ".join(labels), found.has_intercept) == (terms, has_intercept)


def test_fixed_effects_follow_a_bar():
    found = parse("y ~ . | a + b^a + a", NAMES)
    assert (found.absorbed, found.columns) == ([["a"], ["b", "a"]], [*"ycab"])


@pytest.mark.parametrize(
    ("formula", "place"),
    [
        ("y ~ a b", 7),
        ("y ~ a +", 7),
        ("y ~ (a + b", 5),
        ("y ~ log(a", 5),
        ("y ~ a ~ b", 7),
        ("y ~ a & b", 7),
        ("y ~ a + I(b +)", 9),
        ("y ~ a^2", 6),
        ("y ~ 2*a", 5),
        ("y ~ a*(b-1)", 10),
        ("y + a ~ b", 3),
        ("y ~ a | b * c", 11),
        ("y ~ a + (1|b)", 11),
        ("~ a", 1),
        ("y", 2),
    ],
)
def test_a_syntax_error_shows_its_place(formula, place):
    with pytest.raises(ValueError, match=f"character {place}\\.") as caught:
        parse(formula, NAMES)
    assert str(caught.value).endswith(f"  {formula}\n  {'^':>{place}}")


@pytest.mark.parametrize(
    "form",
    [
        "y ~ {}",
        "{} ~ x",
        "y ~ I(x + {})",
        "y ~ {{{}}}",
        "y ~ poly(x, {})",
        "y ~ x | {}",
    ],
)
def test_no_code_is_run(trial, tmp_path, form):
    mark = tmp_path / "mark"
    with pytest.raises(ValueError):
        sl.fit(trial, formula=form.format(f"open({str(mark)!r}, 'w')"))
    assert not mark.exists()


def test_any_jumble_is_read_or_refused():
    rng = np.random.default_rng(0)
    pieces = [
        *"abc.01+-:*/^|()`, '[]{}%\\",
        "log(",
        "I(",
        "C(",
        "poly(",
        "**",
        "2",
        "+a",
    ]
    for _ in range(3000):
        try:
            parse("y ~ " + "".join(rng.choice(pieces, rng.integers(1, 8))), NAMES)
        except ValueError as error:
            assert re.search("formula|column|`", str(error))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ frim", {}, "no column `frim`. Did you mean `firm`"),
        ("y ~ log(frim)", {}, "Did you mean `firm`"),
        ("y ~ sin(x)", {}, "no function `sin`"),
        ("y ~ np.log(z)", {}, "no function `np.log`. Write `log`"),
        ("y ~ I(x[0])", {}, "cannot compute `x[0]`"),
        ("y ~ I(a == 'low')", {}, "cannot compute `'low'`"),
        ("y ~ log(a)", {}, "`a`, which holds text"),
        ("y ~ log(z, 2)", {}, "`log` takes one argument"),
        ("y ~ poly(k, 3)", {}, "more than 3 distinct values"),
        ("y ~ x + y", {}, "both sides"),
        ("y ~ a:offset(x)", {}, "offset() cannot be part"),
        ("y ~ (.)^9", {}, "over 100,000 terms"),
        ("y ~ I(" + "-" * 5000 + "x)", {}, "nested too deeply"),
        ("y ~ x", {"target": "y"}, "`target` cannot go with `formula`"),
        ("y ~ x", {"degree": 2}, "`degree` cannot go with"),
        ("y ~ x", {"pool_below": 0}, "`pool_below` cannot go with"),
        ("y ~ x", {"drop": "z"}, "`drop` cannot go with"),
        ("y ~ x", {"group": "firm"}, "`group` works by validation"),
        ("y ~ x", {"penalty": "lasso", "validate": False}, "add validate=True"),
        ("y ~ k", {"reference": {"k": 2}}, "Write C(k)"),
        ("y ~ x", {"weight": "y"}, "both the target and `weight`"),
        ("y ~ 0 + offset(x)", {}, "no intercept and no term"),
        ("y ~ 1", {"penalty": "ridge"}, "needs a term to shrink"),
        ("y ~ intercept", {}, "Two terms would be named `intercept`"),
        (None, {"target": "y ~ x"}, 'use formula="y ~ x"'),
        (None, {"target": "y", "validate": False}, "Only a fit by `formula`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(trial, formula, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        sl.fit(trial.assign(intercept=1), formula=formula, **options)


@pytest.mark.parametrize(
    ("formula", "fault"),
    [
        ("log(z) ~ x", "log needs a number above 0, not 0"),
        ("y ~ exp(log(z))", "log needs a number above 0, not 0"),
        ("y ~ x + offset(sqrt(z - 1))", "sqrt needs a number of 0 or more, not -1"),
        ("y ~ poly(2 / z, 2)", "(2) / (0) is not a finite number"),
    ],
)
def test_a_value_that_does_not_exist_names_its_row(trial, tmp_path, formula, fault):
    model = sl.fit(trial, formula=formula)
    trial.loc[41, "z"] = 0
    trial.to_csv(path := tmp_path / "trial.csv", index=False)
    with pytest.raises(ValueError, match=re.escape(f"line 43 of trial.csv: {fault}")):
        sl.fit(path, formula=formula)
    with pytest.raises(ValueError, match="row 42 of the dataframe"):
        model.evaluate(trial)
