"""Find the durations in the Arrow schema that pandas and Polars put in a Parquet file.

Parquet stores them as bare integers, and DuckDB does not read this schema. It is a
FlatBuffer, whose slots are numbered as in Arrow's Message.fbs and Schema.fbs.
"""

from base64 import b64decode
from struct import unpack_from

_DURATION, _MILLISECONDS = 18, 1


def ticks_in_a_day(encoded: bytes) -> dict[int, int]:
    """Return, by position, how many of each duration column's units make a day."""
    data = b64decode(encoded).removeprefix(b"\xff" * 4)[4:]  # a marker and a length

    def read(kind: str, at: int) -> int:
        return unpack_from(f"<{kind}", data, at)[0]

    def follow(at: int) -> int:
        return at + read("I", at)

    def slot(table: int, number: int) -> int:
        """Return where a table holds a value, or 0 if it has the default."""
        slots, entry = table - read("i", table), 4 + 2 * number
        offset = read("H", slots + entry) if entry < read("H", slots) else 0
        return offset and table + offset

    schema = follow(slot(follow(0), 2))
    fields = follow(slot(schema, 1))
    found = {}
    for position in range(read("I", fields)):
        field = follow(fields + 4 + 4 * position)
        if (kind := slot(field, 2)) and read("B", kind) == _DURATION:
            unit = slot(follow(slot(field, 3)), 0)
            power = read("H", unit) if unit else _MILLISECONDS
            found[position] = 86_400 * (1, 10**3, 10**6, 10**9)[power]
    return found
