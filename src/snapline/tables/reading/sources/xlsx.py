"""Read the cells that an .xlsx workbook holds, and no others.

The usual libraries fill the rectangle out to the farthest cell, or are ten times
slower. The format is ECMA-376, part 1, section 18.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, partial
from typing import IO
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

from snapline.tables.reading.sources.grid import Cell, Days, as_cell

# The formats that are built in, as far as their codes matter here.
_FORMATS = dict.fromkeys([*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)], "d")
_FORMATS |= dict.fromkeys([*range(18, 22), *range(32, 36), 45, 46, 47], "h")
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]|general')


@dataclass
class Sheet:
    rows: dict[int, dict[int, Cell]] = field(default_factory=dict)  # counted from 0
    merges: list[tuple[int, int, int]] = field(
        default_factory=list
    )  # top, bottom, left


Loaders = dict[str, tuple[bool, Callable[[], Sheet]]]  # by name, with the visibility


def xlsx_sheets(file: IO[bytes]) -> Loaders:
    archive = ZipFile(file)
    main = next(
        path for kind, path in _links(archive, "").values() if kind == "officeDocument"
    )
    book, links = parse(archive.open(main)).getroot(), _links(archive, main)
    parts = {
        kind: archive.open(path)
        for kind, path in links.values()
        if kind in ("sharedStrings", "styles")
    }
    strings = (
        [*map(_text, _elements(parts["sharedStrings"], "si"))]
        if "sharedStrings" in parts
        else []
    )
    is_1904 = any(
        e.get("date1904") in ("1", "true") for e in book.iterfind("{*}workbookPr")
    )
    times = (
        _times(parse(parts["styles"]).getroot(), is_1904) if "styles" in parts else {}
    )
    sheets: Loaders = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        _, path = links[next(v for k, v in sheet.items() if k.endswith("}id"))]
        load = partial(_sheet, archive, path, strings, times)
        sheets[sheet.attrib["name"]] = sheet.get("state", "visible") == "visible", load
    return sheets


def _links(archive: ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """Return the kind and the path of each part that this one refers to."""
    folder, name = posixpath.split(part)
    return {
        link.attrib["Id"]: (
            posixpath.basename(link.attrib["Type"]),
            posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip(
                "/"
            ),
        )
        for link in parse(
            archive.open(posixpath.join(folder, "_rels", f"{name}.rels"))
        ).getroot()
    }


def _times(styles: Element, is_1904: bool) -> dict[str | None, Callable[[float], Cell]]:
    """Return how to spell a number in each style that makes it a date or a time."""
    formats = _FORMATS | {
        int(each.attrib["numFmtId"]): _LITERALS.sub(
            "", each.attrib["formatCode"].lower()
        )
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    times: dict[str | None, Callable[[float], Cell]] = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = formats.get(int(style.get("numFmtId", 0)), "")
        if re.search("[dyhms]", code):
            is_span = bool(re.search("[hs]", code)) and not re.search("[dy]", code)
            times[str(number)] = cache(partial(_time, is_span, is_1904))
    return times


def _time(is_span: bool, is_1904: bool, days: float) -> Cell:
    if not abs(days) < 2_950_000 or (days < -600_000):
        return days
    span = timedelta(milliseconds=round(days * 86_400_000))
    if is_span and days < 10_000:  # beyond which it is a date that shows only its time
        return Days(days)
    # Excel counts a 29th of February in 1900.
    start = (
        datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30 + (0 <= days < 60))
    )
    return str(start + span)


def _sheet(
    archive: ZipFile,
    path: str,
    strings: list[str],
    times: dict[str | None, Callable[[float], Cell]],
) -> Sheet:
    sheet, number = Sheet(), -1
    for element in _elements(archive.open(path), "row", "mergeCell"):
        if ends := element.get("ref"):
            top, bottom = (
                int(row) - 1 for row in re.findall(r"\d+", f"{ends}:{ends}")[:2]
            )
            sheet.merges.append((top, bottom, _column(re.split(r"\d", ends)[0])))
            continue
        number, column, cells = int(element.get("r", number + 2)) - 1, -1, {}
        value = element.tag.removesuffix("row") + "v"
        for cell in element:
            place, kind, text = cell.get("r"), cell.get("t", "n"), cell.findtext(value)
            column = _column(place.rstrip("0123456789")) if place else column + 1
            if kind == "n" and text:
                cells[column] = times.get(cell.get("s"), float)(float(text))
            elif kind == "s" and text:
                cells[column] = strings[int(text)]
            elif kind == "inlineStr":
                cells[column] = "".join(map(_text, cell.iterfind("{*}is")))
            elif text and kind != "e":  # an error, such as #SPILL!, is no value
                cells[column] = as_cell(text == "1") if kind == "b" else text
        if cells:
            sheet.rows[number] = cells
    return sheet


def _elements(file: IO[bytes], *names: str) -> Iterator[Element]:
    ends = tuple(f"}}{name}" for name in names)
    for _, element in iterparse(file):
        if element.tag.endswith(ends):
            yield element
            element.clear()


def _text(element: Element) -> str:
    """Join the runs of a text, without the phonetic ones."""
    runs = [*element.iterfind("{*}t"), *element.iterfind("{*}r/{*}t")]
    text = "".join(run.text or "" for run in runs).replace("_x000D_", "")
    return re.sub("_x(00[0-9A-F]{2})_", lambda code: chr(int(code[1], 16)), text)


@cache
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("a cell has no valid address")
    return sum(26**i * (ord(c) - 64) for i, c in enumerate(reversed(letters))) - 1
