"""Rebuild the gallery's pictures from its own code: python docs/gallery.py"""

import contextlib
import re
from pathlib import Path

import matplotlib.pyplot as plt

from snapline.files import atomic_write
from snapline.plot.style import snapshot

DOCS = Path(__file__).resolve().parent
BLOCK_OR_PICTURE = re.compile(
    r"```python\n(.*?)```|\]\((images/[\w-]+\.\w+)\)", re.DOTALL
)


def main():
    """Run each block; the pictures that follow it are its figures, in order."""
    plt.switch_backend("agg")
    plt.rcParams["figure.dpi"] = 90
    namespace = {}
    for code, picture in BLOCK_OR_PICTURE.findall(
        Path("gallery.md").read_text("utf-8")
    ):
        if code:
            exec(code, namespace)
            continue
        figure = plt.figure(plt.get_fignums()[0])
        if picture.endswith(".gif"):  # The block saved this one itself.
            Path(Path(picture).name).replace(picture)
        else:
            with atomic_write(picture) as draft:
                small = snapshot(figure).quantize(256, kmeans=1)
                small.save(draft, optimize=True)
        plt.close(figure)
        print(picture)


if __name__ == "__main__":
    with contextlib.chdir(DOCS):
        main()
