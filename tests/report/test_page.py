import shutil

import numpy as np
import pandas as pd
import pytest

import snapline as sl

NAME = "<script>document.title='ran'</script>"
LEVEL = '"><img src=x> $a_{$ 東京'


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=150)
    frame = pd.DataFrame({NAME: x, "kind": rng.choice(["a", LEVEL, "c"], 150)})
    return frame.assign(late=x + rng.normal(size=150) > 0, double=2 * x)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Debian's chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("target", "n_plots"), [("late", 6), (NAME, 3), ("kind", 5)])
def test_the_page_needs_no_network_and_keeps_text_as_text(
    browser, table, tmp_path, target, n_plots
):
    model, path = sl.fit(table, target=target), tmp_path / "report.html"
    sl.write_report(model, path)
    page, requested = browser.new_page(offline=True), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(path.as_uri())

    assert [url for url in requested if not url.startswith("data:")] == [path.as_uri()]
    assert page.locator("script").count() == 0
    text = page.inner_text("body")
    assert NAME in text
    assert LEVEL in text
    assert f"{model.scores['log_loss' if model.classes else 'r2']:.3f}" in text
    assert ('drop="double"' in text) == (target == NAME)
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == n_plots
    assert min(widths) > 300


def test_a_loaded_model_has_a_page_without_the_plots_of_rows(table, tmp_path):
    sl.fit(table, target="late").save(tmp_path / "model.json")
    sl.write_report(sl.load(tmp_path / "model.json"), tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("<img") == 2
