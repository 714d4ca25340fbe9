"""When two texts are the same level or name. Exported modules copy these functions."""

import re
import unicodedata


def tidy(cell: str) -> str:
    """Remove the differences that cannot be seen: padding, and how accents are stored.

    >>> tidy(" New\\N{NO-BREAK SPACE}York ")
    'New York'
    """
    if not cell.isascii():
        cell = re.sub("[\ufeff\u200b]", "", re.sub("[\xa0\u2009\u202f]", " ", cell))
        cell = unicodedata.normalize("NFC", cell)
        if re.fullmatch("[ -~\uff01-\uff5e\u3000]+", cell):  # typed in full width
            cell = unicodedata.normalize("NFKC", cell)
    return cell.strip()


def spaced(name: str) -> str:
    """Return `name` without what people ignore: spacing and a closing period."""
    plain = " ".join(unicodedata.normalize("NFC", name).split())
    return plain.removesuffix(".") or plain


def folded(name: str) -> str:
    """Return `spaced(name)` without its case.

    >>> folded(" Rent ") == folded("rent") == folded("rent.")
    True
    """
    return spaced(name).casefold()


def loosely(name: str) -> str:
    """Return a column's name without its case, spaces and underscores."""
    return re.sub(r"^#|[\s_]", "", unicodedata.normalize("NFKC", name).casefold())
