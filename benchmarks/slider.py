"""Time a lesson's slider, from the key press to the new picture on the screen.

Run as `python -m benchmarks.slider`. It needs Debian's chromium.
"""

import statistics

from benchmarks.browser import chromium, served

MOVES = 12
# Lesson, control, its place among those of that name, and what it draws.
SLIDERS = [
    ("overfitting", "degree", 1, "polynomial fit"),
    ("by-hand", "w", 1, "sigmoid and points"),
    ("by-hand", "w0", 0, "2-D boundary"),
    ("by-hand", "azimuth", 0, "3-D surface"),
    ("learning", "epoch", 0, "boundary and loss"),
    ("predictors", "cat", 0, "softmax"),
]
# The clock runs in the page, and stops at the frame after the picture is decoded.
STOPWATCH = """() => {
    const pictures = () => [...document.querySelectorAll('img[src^="data:"]')];
    const before = pictures().map((picture) => picture.src);
    window.lap = new Promise((done, fail) => {
        setTimeout(() => fail(new Error("No new picture came.")), 5000);
        let start;
        addEventListener("keydown", (key) => (start = key.timeStamp), true);
        const watcher = new MutationObserver(async () => {
            const fresh = pictures().find((picture, i) => picture.src !== before[i]);
            if (!fresh) return;
            watcher.disconnect();
            await fresh.decode();
            requestAnimationFrame(() => done(performance.now() - start));
        });
        const changes = {subtree: true, childList: true, attributeFilter: ["src"]};
        watcher.observe(document.body, changes);
    });
}"""


def laps(page, slider):
    """Yield the milliseconds of each move. Moves go up and down in turn."""
    slider.focus()
    slider.evaluate("(slider) => slider.scrollIntoView()")  # the picture is below
    for move in range(MOVES):
        page.wait_for_timeout(200)
        page.evaluate(STOPWATCH)
        page.keyboard.press("ArrowLeft" if move % 2 else "ArrowRight")
        yield page.evaluate("window.lap")


def main():
    print(f"{'Lesson':<12} {'Picture':<20} {'Median':>8} {'Slowest':>8}")
    with served() as address, chromium() as browser:
        page = browser.new_page()
        for lesson, control, place, picture in SLIDERS:
            if lesson not in page.url:
                page.goto(f"{address}{lesson}/")
                page.locator("[data-feedback]").last.wait_for()
                page.wait_for_timeout(3000)
            sliders = page.locator(f"[data-control={control}]").get_by_role("slider")
            times = list(laps(page, sliders.nth(place)))
            median, slowest = statistics.median(times), max(times)
            print(f"{lesson:<12} {picture:<20} {median:5.0f} ms {slowest:5.0f} ms")


if __name__ == "__main__":
    main()
