"""Read the Arrow schema that pandas and Polars put in a Parquet file.

Parquet stores durations as bare integers and times in UTC, and DuckDB does not read
this schema. It is a FlatBuffer, numbered as in Arrow's Message.fbs and Schema.fbs.
"""

from base64 import b64decode
from struct import unpack_from

_TIMESTAMP, _DURATION, _MILLISECONDS = 10, 18, 1


def times_in(encoded: bytes) -> tuple[dict[int, int], dict[int, str]]:
    """Return, by position, the ticks in a day of durations, and the time zones."""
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
    ticks, zones = {}, {}
    for position in range(read("I", fields)):
        field = follow(fields + 4 + 4 * position)
        kind = read("B", slot(field, 2)) if slot(field, 2) else None
        if kind == _TIMESTAMP and (zone := slot(follow(slot(field, 3)), 1)):
            start = follow(zone) + 4
            zones[position] = data[start : start + read("I", start - 4)].decode()
        elif kind == _DURATION:
            unit = slot(follow(slot(field, 3)), 0)
            power = read("H", unit) if unit else _MILLISECONDS
            ticks[position] = 86_400 * (1, 10**3, 10**6, 10**9)[power]
    return ticks, zones
