"""Use the served lessons in Debian's chromium, as a learner would."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks import browser as tools
from snapline.lessons.checking import Coding, Quiz
from snapline.lessons.exercises.overfitting import MSE

PATIENCE_MS = 60_000
# A slider, the key that moves it, and a picture's title before and after.
MOVES = {
    "overfitting": ("degree", "End", "MSE 0.285, +test MSE 0.29,", "MSE 0, .* 0.0872"),
    "by-hand": ("w0", "Home", r"^Accuracy 9\d", r"^Accuracy [12]?\d\."),
    "learning": ("epoch", "End", "Epoch 1 of 1,000", "97.0%.* of 1,000: loss 0.1701"),
    "predictors": ("z", "End", "sigmoid 0.73", "sigmoid 0.99"),
}


@pytest.fixture(scope="module")
def browser():
    if not tools.CHROMIUM:
        pytest.skip("Debian's chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with tools.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    """A page that must ask for nothing outside the server, and report no error."""
    page, asked, errors = browser.new_page(), [], []
    page.set_default_timeout(PATIENCE_MS)
    page.on("request", lambda request: asked.append(request.url))
    page.on(
        "websocket", lambda socket: asked.append(socket.url.replace("ws", "http", 1))
    )
    # A request that the page's security policy blocks shows up as an error.
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    yield page
    page.close()
    assert asked and not errors
    assert not [url for url in asked if not url.startswith((address, "data:", "blob:"))]


def parts(page, exercise):
    kinds = ("exercise", "feedback")
    return [page.locator(f'[data-{kind}="{exercise.title}"]') for kind in kinds]


def submit(page, form, code):
    form.locator(".cm-content").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(code)
    form.get_by_role("button", name="Check").click()


def test_a_learner_moves_a_slider_and_does_exercises(page, address, lesson, exercises):
    page.goto(address)
    page.get_by_role("link", name=lesson.title).click()
    asked = [each for each in exercises.values() if isinstance(each, Coding | Quiz)]
    expect(page.locator("[data-feedback]")).to_have_count(len(asked))

    control, key, before, after = MOVES[lesson.name]
    old = page.get_by_alt_text(re.compile(before)).first
    picture = page.locator("img").nth(
        old.evaluate("i => [...document.images].indexOf(i)")
    )
    pixels = picture.get_attribute("src")
    page.locator(f"[data-control={control}]").get_by_role("slider").first.press(key)
    expect(picture).to_have_attribute("alt", re.compile(after))
    assert picture.get_attribute("src") != pixels

    coding = [each for each in asked if isinstance(each, Coding)][-1]
    form, feedback = parts(page, coding)
    submit(page, form, f"def {coding.name}(*arguments):\n    return 0")
    expect(feedback).to_contain_text("Not yet.")
    submit(page, form, coding.code)
    expect(feedback).to_contain_text("Right.")
    feedback.get_by_text("Show the solution").click()
    expect(feedback.get_by_text(coding.name).last).to_be_visible()

    quiz = next(each for each in asked if isinstance(each, Quiz))
    form, feedback = parts(page, quiz)
    groups, first = form.get_by_role("radiogroup"), quiz.questions[0]
    wrong = next(option for option in first.replies if option not in first.right)
    groups.first.get_by_text(wrong, exact=True).click()
    expect(feedback).to_contain_text("Not yet.")
    for place, question in enumerate(quiz.questions):
        groups.nth(place).get_by_text(question.right[0], exact=True).click()
    expect(feedback).to_contain_text("Right.")


@pytest.mark.slow
def test_an_answer_outlives_a_reload(page, address):
    page.goto(f"{address}overfitting")
    form, feedback = parts(page, MSE)
    submit(page, form, "# my first try")
    expect(feedback).to_contain_text("Not yet.")
    page.reload()
    expect(form.locator(".cm-content")).to_have_text("# my first try")


@pytest.mark.slow
def test_the_button_trains_on_fashion_mnist(fashion_mnist, page, address):
    page.goto(f"{address}predictors/")
    page.get_by_role("button", name="Fetch Fashion-MNIST").click()
    title = re.compile(r"After 20 epochs: train 0\.8\d+, validation 0\.8[4-6]")
    expect(page.get_by_alt_text(title)).to_be_visible()
