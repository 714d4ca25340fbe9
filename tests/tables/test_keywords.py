"""`sl.fit` as Python's users meet it: its signature, and its words for options."""

import inspect
import re
from dataclasses import MISSING, fields

import pytest
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app
from snapline.tables.flags import in_callers_words
from snapline.tables.options import Options


def test_the_signature_has_every_option_with_its_default():
    _, *parameters = inspect.signature(sl.fit).parameters.values()
    assert {each.name: each.default for each in parameters} == {
        each.name: None if each.default is MISSING else each.default
        for each in fields(Options)
    }


def test_a_misspelt_keyword_gets_the_nearest(loans):
    with pytest.raises(
        TypeError, match=r"no keyword `weights`\. Did you mean `weight`"
    ):
        sl.fit(loans, "status", weights="income")
    with pytest.raises(TypeError, match="Did you mean `separator`"):
        sl.fit(loans, "status").predict(loans, seperator=";")


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        (
            "Leave out --penalty none, or add --firth.",
            'Leave out penalty="none", or add firth=True.',
        ),
        ("--drop the columns or --keep one.", "`drop` the columns or `keep` one."),
        ("`a` leaks. Add: --drop a --drop 'b c'", '`a` leaks. Add: drop=["a", "b c"]'),
        ("`it's`: --group 'it'\"'\"'s'", "`it's`: group=\"it's\""),
        ("Pass --first-index 0 or --no-header.", "Pass first_index=0 or header=False."),
        ("Add --memory 300MB.", 'Add snapline.memory_budget("300MB").'),
        ("The level `--drop` of a--b -- kept", "The level `--drop` of a--b -- kept"),
    ],
)
def test_flags_become_keywords(flags, keywords):
    assert in_callers_words(flags) == keywords


def test_a_model_speaks_of_flags_only_at_the_command_line(loans, tmp_path):
    loans["late fee"] = 2 * loans["amount"]
    model = sl.fit(loans, "amount", weight="children")
    assert not re.search("--[a-z]", str(model)) and 'drop="late fee"' in str(model)
    model.save(path := tmp_path / "model.json")
    assert "--drop 'late fee'" in CliRunner().invoke(app, ["show", str(path)]).stdout
    assert str(sl.load(path)) == str(model)
