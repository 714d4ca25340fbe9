"""Put races into words."""

import math
from collections.abc import Iterable

from benchmarks.race import Race, Result

COLUMNS = ["Work", "snapline", "Fastest right peer", "Ratio", "Goal", "Extra memory"]


def duration(result: Result) -> str:
    seconds = result.seconds
    if math.isinf(seconds):
        return "-"
    text = f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"
    return f"> {text}" if result.stopped else text


def details(race: Race) -> str:
    """One line for each contender: its time and how close it came."""

    def remark(result):
        gap = f"{race.gap(result):.0e} above the lowest objective"
        if result.error:
            return f"failed: {' '.join(result.error.split())[:120]}"
        if result.stopped:
            tried = math.isfinite(result.objective)
            return f"stopped; its last answer was {gap}" if tried else "stopped"
        if not race.counts(result):
            return f"not counted: {gap}"
        return gap if race.gap(result) else f"objective {result.objective:.12g}"

    return "\n".join(
        f"  {result.name:<44} {duration(result):>10}  {remark(result)}"
        for result in [race.ours, *race.peers]
    )


def verdict(race: Race) -> tuple[str, str]:
    """Return the ratio, and whether it meets the goal."""
    if not race.is_right(race.ours):
        return "-", "FAILED" if race.ours.error else "WRONG"
    if not race.rival:
        return "-", "no right peer" if race.peers else "-"
    ratio = race.rival.seconds / race.ours.seconds
    text = f"{math.floor(ratio * 100) / 100:.2f}x"  # never rounded up to its goal
    met = ratio >= race.goal
    if race.rival.stopped:
        return f"> {text}", "met" if met else "unknown"
    return text, "met" if met else "MISSED"


def memory(result: Result) -> str:
    if result.allowed_bytes is None:
        return "-"
    text = f"{result.extra_bytes / 1e6:.0f} of {result.allowed_bytes / 1e6:.0f} MB"
    return text if result.extra_bytes <= result.allowed_bytes else f"{text}, OVER"


def cells(race: Race) -> list[str]:
    row, ours, rival = race.row, race.ours, race.rival
    peer = f"{duration(rival)}, {rival.name}" if rival else "-"
    ratio, outcome = verdict(race)
    goal = f"{race.goal:g}x, {outcome}".removesuffix(", -")
    return [row.name, duration(ours), peer, ratio, goal, memory(ours)]


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def summary(races: list[Race]) -> str:
    """A Markdown table with a line for each race."""
    lines = [COLUMNS, *map(cells, races)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(line(map(str.ljust, each, widths)) for each in lines)
