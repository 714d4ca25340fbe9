"""Keep the table and the chart of docs/speed.md current. The table is the record."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import report
from benchmarks.race import Race, Row
from benchmarks.rows import TOPICS

PAGE = Path(__file__).parents[1] / "docs/speed.md"
HEADER = f"{report.line(report.COLUMNS)}\n|---|--:|---|--:|---|--:|\n"
TABLE = re.compile(re.escape(HEADER) + r"((?:\|.*\n)*)")
COLOURS = {"meets its goal": "#0072b2", "short of its goal": "#e69f00"}


def recorded(page: Path = PAGE) -> dict[str, list[str]]:
    """Return the cells of each row of the table, by the row's name."""
    lines = TABLE.search(page.read_text())[1].splitlines()
    rows = [line[2:-2].split(" | ") for line in lines]
    return {cells[0]: cells for cells in rows}


def record(race: Race, rows: list[tuple[str, Row]], page: Path = PAGE) -> None:
    """Put a race in the table, and drop the lines of rows that no longer exist."""
    figures = recorded(page) | {race.row.name: report.cells(race)}
    lines = []
    for topic, title in TOPICS.items():
        names = [row.name for of, row in rows if of == topic and row.name in figures]
        lines += [[f"**{title}**"]] * bool(names) + [figures[name] for name in names]
    table = HEADER + "".join(f"{report.line(cells)}\n" for cells in lines)
    page.write_text(TABLE.sub(lambda _: table, page.read_text()))


def draw(page: Path = PAGE) -> Figure:
    """Draw each row's ratio as a bar from 1, with a tick at its goal."""
    rows = list(recorded(page).values())
    titles = [i for i, cells in enumerate(rows) if len(cells) == 1]
    cut = min(titles, key=lambda i: abs(2 * i - len(rows)))
    height = max(cut, len(rows) - cut)
    figure = Figure(figsize=(13, 1.2 + 0.17 * height), layout="constrained")
    for ax, part in zip(figure.subplots(1, 2), [rows[:cut], rows[cut:]], strict=True):
        for place, cells in enumerate(part):
            if len(cells) > 1 and cells[3] != "-":
                _bar(ax, place, ratio=cells[3], goal=cells[4])
        ax.set(xscale="log", xlim=(0.1, 120), ylim=(height, -1))
        ax.set_xticks(ticks := [0.2, 0.5, 1, 2, 5, 10, 50], [f"{x:g}x" for x in ticks])
        ax.set_yticks(range(len(part)), [cells[0].strip("*") for cells in part], size=8)
        for label, cells in zip(ax.get_yticklabels(), part, strict=True):
            label.set_fontweight("bold" if len(cells) == 1 else "normal")
        ax.axvline(1, color="black", linewidth=0.8)
        ax.tick_params(which="both", length=0)
        ax.spines[:].set_visible(False)
    keys = [ax.barh(0, 0, left=1, color=colour) for colour in COLOURS.values()]
    keys += ax.plot([], "k|")
    figure.legend(keys, [*COLOURS, "goal"], loc="outside lower center", ncols=4)
    figure.suptitle("The fastest right peer's time, over snapline's")
    return figure


def _bar(ax, place: int, ratio: str, goal: str) -> None:
    value, wanted = (float(re.search(r"[\d.]+", text)[0]) for text in (ratio, goal))
    met, short = COLOURS.values()
    colour = met if value >= wanted else short
    ax.barh(place, min(value, 60) - 1, left=1, color=colour, height=0.7)
    ax.plot(wanted, place, "k|")
    ax.text(1.08 * min(max(value, wanted, 1), 60), place, ratio, size=7, va="center")
