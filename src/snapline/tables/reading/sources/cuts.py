"""Cut a CSV file between its rows, without parsing it."""

import re
from collections.abc import Iterator

from snapline.tables.reading.sources.text import TextFile

MAX_ROW_BYTES = 2_000_000


def cuts(text: TextFile, begin: int, end: int, size: int, mark: str) -> Iterator[int]:
    """Yield `begin`, the start of a row about every `size` bytes, and `end`."""
    yield begin
    while begin + size + size // 4 < end:
        begin = next_row(text, begin, begin + size, mark.encode())
        if begin < end:
            yield begin
    yield end


def next_row(text: TextFile, known: int, target: int, separator: bytes) -> int:
    """Find the first row that starts after `target`. One starts at `known`.

    A line may end inside quotes, so the search starts from a place that cannot be in
    any: after a quote that can only close, or after a longest row with no quote.
    """
    first = max(known, target - MAX_ROW_BYTES)
    data = text.read(first, target + 2**16)
    middle, mark = target - first, re.escape(separator)
    if b'"' in data[:middle]:
        closing = re.search(rb'[^"]"[^"%b \r\n]' % mark, data[middle::-1])
        if not closing and first > known:
            data, middle = text.read(known, target + 2**16), target - known
        start = middle - closing.start() if closing else 0
    else:
        start = max(data.rfind(b"\n", 0, middle), data.rfind(b"\r", 0, middle)) + 1
    first = target - middle

    opening = rb'(?<![^%b\r\n]) *+"' % mark
    quoted = opening + rb'(?:[^"]++|"")*+"'
    plain = rb"(?!%b)(?:[^\r\n%b]++|%b)" % (opening, mark, mark)
    row = re.compile(rb"(?:%b|%b)*+(?:\n|\r\n|\r(?=[^\n]))" % (quoted, plain))
    for more in (0, MAX_ROW_BYTES):
        data += text.read(first + len(data), first + len(data) + more)
        data += b"\n" * (first + len(data) == text.size)
        while match := row.match(data, start):
            if (start := match.end()) > middle:
                return first + start
    # A quote never closes, or a row is too long. Reading the piece will say which.
    line_end = re.compile(rb"\n|\r\n?").search(data, middle)
    return first + (line_end.end() if line_end else len(data))


def end_of_data(text: TextFile, begin: int, separator: str, width: int) -> int:
    """Find where the empty rows that spreadsheets leave at the end begin."""
    end, padding = text.size, f"{separator} \xa0\r\n\0\x1a".encode()
    while end > begin:
        first = max(begin, end - 2**16)
        lines = text.read(first, end).splitlines(keepends=True)
        for line in reversed(lines[first > begin and len(lines) > 1 :]):
            # In one column, `""` is how programs write a missing value.
            if (line.replace(b'""', b"") if width > 1 else line).strip(padding):
                return end
            end -= len(line)
        if not lines:  # the file has shrunk
            break
    return begin
