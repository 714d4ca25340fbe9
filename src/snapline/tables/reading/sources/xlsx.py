"""Read the cells that an .xlsx workbook holds, and no others.

The usual libraries fill the rectangle out to the farthest cell, or are ten times
slower. The format is ECMA-376, part 1, section 18.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import chain
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, parse
from zipfile import ZipFile

from snapline.tables.reading.sources.grid import Cell, Days, as_cell, spelling

# The formats that are built in, as far as their codes matter here.
_FORMATS = dict.fromkeys([*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)], "d")
_FORMATS |= dict.fromkeys([*range(18, 22), *range(32, 36), 45, 46, 47], "h")
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]|general')


class Merge(NamedTuple):
    top: int
    bottom: int
    left: int


class Sheet(NamedTuple):
    rows: dict[int, dict[int, Cell]]  # by row and column, counted from 0
    merges: list[Merge]


Loaders = dict[str, tuple[bool, Callable[[], Sheet]]]  # by name, with the visibility
Styles = dict[str | None, Callable[[float], Cell]]  # by the number of a style


def xlsx_sheets(file: IO[bytes]) -> Loaders:
    archive = ZipFile(file)
    main = dict(_links(archive, "").values())["officeDocument"]
    book, links = parse(archive.open(main)).getroot(), _links(archive, main)
    parts, strings, styles = dict(links.values()), [], {}
    if path := parts.get("sharedStrings"):
        strings = [*map(_text, _children(archive.open(path), "{*}sst"))]
    if path := parts.get("styles"):
        systems = {each.get("date1904") for each in book.iterfind("{*}workbookPr")}
        styles = _styles(parse(archive.open(path)), bool(systems & {"1", "true"}))
    sheets: Loaders = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        _, path = links[next(v for k, v in sheet.items() if k.endswith("}id"))]
        load = partial(_sheet, archive, path, strings, styles)
        sheets[sheet.attrib["name"]] = sheet.get("state", "visible") == "visible", load
    return sheets


def _links(archive: ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """Return the kind and the path of each part that this one refers to."""
    folder, name = posixpath.split(part)
    links = {}
    with archive.open(posixpath.join(folder, "_rels", f"{name}.rels")) as file:
        for link in parse(file).getroot():
            kind = posixpath.basename(link.attrib["Type"])
            path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))
            links[link.attrib["Id"]] = kind, path.lstrip("/")
    return links


def _styles(styles: Any, is_1904: bool) -> Styles:
    """Return how to spell a number in each style that makes it a time or a code."""
    formats = _FORMATS | {
        int(each.attrib["numFmtId"]): each.attrib["formatCode"].lower()
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    found: Styles = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = _LITERALS.sub("", formats.get(int(style.get("numFmtId", 0)), ""))
        if re.search("[dyhms]", code):
            is_span = bool(re.search("[hs]", code)) and not re.search("[dy]", code)
            found[str(number)] = cache(partial(_time, is_span, is_1904))
        elif re.fullmatch("000+", code):  # as for ZIP codes
            found[str(number)] = partial(_padded, len(code))
    return found


def _padded(width: int, number: float) -> Cell:
    return spelling(number).zfill(width)


def _time(is_span: bool, is_1904: bool, days: float) -> Cell:
    if not -600_000 < days < 2_950_000:
        return days
    if is_span and days < 10_000:  # beyond which it is a date that shows only its time
        return Days(days)
    start = datetime(1899, 12, 30 + (0 <= days < 60))  # Excel has a 29 February 1900
    start = datetime(1904, 1, 1) if is_1904 else start
    return str(start + timedelta(milliseconds=round(days * 86_400_000)))


def _sheet(archive: ZipFile, path: str, strings: list[str], styles: Styles) -> Sheet:
    sheet, number = Sheet({}, []), -1
    for element in _children(archive.open(path), "*/{*}sheetData", "*/{*}mergeCells"):
        if ends := element.get("ref"):
            top, *others = (int(row) - 1 for row in re.findall(r"\d+", ends))
            left = _column(re.split(r"\d", ends)[0])
            sheet.merges.append(Merge(top, max([top, *others]), left))
            continue
        number, column, cells = int(element.get("r", number + 2)) - 1, -1, {}
        value = element.tag.removesuffix("row") + "v"
        for cell in element:
            place, kind, text = cell.get("r"), cell.get("t", "n"), cell.findtext(value)
            column = _column(place.rstrip("0123456789")) if place else column + 1
            if kind == "n" and text:
                cells[column] = styles.get(cell.get("s"), float)(float(text))
            elif kind == "s" and text:
                cells[column] = strings[int(text)]
            elif kind == "inlineStr":
                cells[column] = "".join(map(_text, cell.iterfind("{*}is")))
            elif text and kind != "e":  # an error, such as #SPILL!, is no value
                cells[column] = as_cell(text == "1") if kind == "b" else text
        if cells:
            sheet.rows[number] = cells
    return sheet


def _children(file: IO[bytes], *parents: str) -> Iterator[Element]:
    """Yield and drop them as they are built. `iterparse` has an event for each cell."""
    builder = TreeBuilder()
    document, parser = builder.start("document", {}), XMLParser(target=builder)
    while True:
        parser.feed(block := file.read(2**14))
        whole = slice(-1 if block else None)  # the last may be unfinished
        for parent in chain(*map(document.iterfind, parents)):
            yield from parent[whole]
            del parent[whole]
        if not block:
            builder.end("document")
            parser.close()  # which refuses a file that is cut short
            return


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
