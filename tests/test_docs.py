"""Run every page's Python examples: in order, in one namespace, in an empty folder."""

import re
import runpy
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from snapline.datasets.fashion import DEBIAN_FOLDER

ROOT = Path(__file__).resolve().parents[1]
PYTHON_BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def examples(page):
    """Return the page's code, padded so that tracebacks give the page's own lines."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(1)) + textwrap.dedent(block[1])
        for block in PYTHON_BLOCK.finditer(text)
    ]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for code in examples(page):
        if "fashion_mnist(" in code and not DEBIAN_FOLDER.is_dir():
            pytest.skip("Debian's dataset-fashion-mnist is not installed")
        if "embed=" in code or "Embedder(" in code:
            request.getfixturevalue("encoders")
        exec(compile(code, str(page), "exec"), namespace)


@pytest.fixture(scope="module")
def api():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "docs/api.py")))


def test_the_api_reference_is_current(api):
    is_current = api.PAGE.read_text(encoding="utf-8") == api.page()
    assert is_current, "Run `make format`, or `python docs/api.py`."


def test_every_public_name_has_a_docstring(api):
    things = [item for section in api.sections().values() for item in section.items()]
    things += [
        (f"{name}.{method}", member)
        for name, thing in things
        if isinstance(thing, type)
        for method, member in api.members(thing).items()
    ]
    assert {"fit", "Ridge", "LinearModel.summary", "Summary.terms"} < {*dict(things)}
    assert [name for name, thing in things if not api.docstring(thing)] == []


def headings(page):
    found = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in found}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_the_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not heading or heading in headings(target), f"{file}#{heading}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
