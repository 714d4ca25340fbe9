"""Run every page's Python examples: in order, in one namespace, in an empty folder."""

import re
import textwrap
from pathlib import Path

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
