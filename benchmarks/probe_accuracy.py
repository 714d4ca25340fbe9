"""Test accuracy of probes beside raw features: python -m benchmarks.probe_accuracy.

The first run embeds 13,083 texts and 3,000 pictures with each encoder, which takes
minutes. Later ones find them in the cache.
"""

import tempfile
from pathlib import Path

from PIL import Image

import snapline as sl

BANKING77 = Path(__file__).parents[2] / "shared/data/text"
PICTURES = {"train": 2000, "test": 1000}
TEXT_ENCODERS = ["all-MiniLM-L6-v2", "all-MiniLM-L12-v2", "all-mpnet-base-v2"]
PICTURE_ENCODERS = ["facebook/dinov2-small", "microsoft/resnet-50"]


def show(name, result):
    scores = result["scores"]
    figures = f"top-1 {scores['accuracy']:.3f}  top-5 {scores['top_5_accuracy']:.3f}"
    print(f"{name:40}{figures}", flush=True)


def banking77():
    choices = {"n-grams": {"ngrams": "text"}} | {
        name: {"embed": "text", "encoder": f"sentence-transformers/{name}"}
        for name in TEXT_ENCODERS
    }
    for name, options in choices.items():
        model = sl.fit(BANKING77 / "banking77_train.csv", "category", **options)
        show(f"Banking77, {name}", model.evaluate(BANKING77 / "banking77_test.csv"))


def fashion():
    pixels = {}
    with tempfile.TemporaryDirectory() as folder:
        parts = zip(PICTURES.items(), sl.datasets.fashion_mnist(raw=True), strict=True)
        for (part, n), (X, y) in parts:
            pixels[part] = X[:n].reshape(n, -1), y[:n]
            for i in range(n):
                path = Path(folder, part, str(y[i]), f"{i}.png")
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(X[i]).save(path)
        for name in PICTURE_ENCODERS:
            probe = sl.fit(Path(folder, "train"), encoder=name)
            show(f"Fashion-MNIST, {name}", probe.evaluate(Path(folder, "test")))
    X, y = pixels["train"]
    show("Fashion-MNIST, pixels", sl.fit(X, labels=y).evaluate(*pixels["test"]))


if __name__ == "__main__":
    banking77()
    fashion()
