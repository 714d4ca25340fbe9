"""Speak of keywords in Python, and of flags at the command line.

Messages are written with flags, as in "add --drop id", and so are a model file's notes.
"""

import difflib
import inspect
import re
import shlex
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

AT_COMMAND_LINE = ContextVar("at_command_line", default=False)

_SWITCHES = {
    "curves": "curves=True",
    "firth": "firth=True",
    "shuffle": "shuffle=True",
    "validate": "validate=True",
}
_SWITCHES |= {"header": "header=True", "no-header": "header=False"}
_SWITCHES |= {"keep-totals": "keep_totals=True"}
_VALUES = (
    "auto|none|ridge|lasso|elasticnet|regression|classification|[dmy]{3}|[0-9]\\w*"
)
_WORD = r"`[^`]*`|(?:'[^']*'|\"'\")+|[\w@%+=:,./-]*[\w%/]"
# A name in backticks is passed over. A flag that repeats takes all its values along.
_FLAG = re.compile(
    rf"`[^`]*`|(?<![\w-])--([a-z][a-z-]*[a-z])(?: ((?:{_WORD})(?: --\1 (?:{_WORD}))*))?"
)


def in_callers_words(text: str) -> str:
    """Turn flags into keywords, unless the caller is the command line.

    >>> print(in_callers_words("Add --pool-below 1, or --drop `a` and --keep others."))
    Add pool_below=1, or drop="a" and `keep` others.
    """
    if AT_COMMAND_LINE.get() or "--" not in text:
        return text
    return _FLAG.sub(_as_keyword, text)


def _as_keyword(match: re.Match[str]) -> str:
    flag, following = match[1], match[2] or ""
    if flag is None:
        return match[0]
    name, rest = flag.replace("-", "_"), f" {following}" * bool(following)
    if flag in _SWITCHES:
        return _SWITCHES[flag] + in_callers_words(rest)
    if not _is_value(flag, following, match.string):
        bare = "snapline.memory_budget" if flag == "memory" else name
        return f"`{bare}`{in_callers_words(rest)}"
    words = following.split(f" --{flag} ")
    values = [w[1:-1] if w[0] == "`" else "".join(shlex.split(w)) for w in words]
    typed = ", ".join(_literal(value, flag) for value in values)
    if flag == "memory":
        return f"snapline.memory_budget({typed})"
    return f"{name}=[{typed}]" if len(values) > 1 else f"{name}={typed}"


def _is_value(flag: str, following: str, text: str) -> bool:
    """Tell a value from the next word of a sentence: it is quoted here or elsewhere."""
    word = following.partition(f" --{flag} ")[0]
    is_choice = flag == "loss" or re.fullmatch(_VALUES, word)
    return bool(word and (word[0] in "`'" or is_choice or f"`{word}`" in text))


def _literal(value: str, flag: str) -> str:
    if value.isdigit() and flag in ("degree", "first-index", "pool-below", "top-k"):
        return value
    return repr(value) if '"' in value or "\\" in value else f'"{value}"'


def check_keywords(given: Iterable[str], known: Iterable[str], function: str) -> None:
    for name in sorted({*given} - {*known}):
        nearest = difflib.get_close_matches(name, [*known], n=1)
        hint = f" Did you mean `{nearest[0]}`?" if nearest else ""
        raise TypeError(f"{function}() has no keyword `{name}`.{hint}")


def public(*more: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Word a function's refusals for Python. It also takes `more` keywords."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        named = inspect.signature(function).parameters.values()
        known = [*more, *(each.name for each in named if each.kind != each.VAR_KEYWORD)]

        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> T:
            check_keywords(keywords, known, function.__name__)
            try:
                return function(*arguments, **keywords)
            except ValueError as error:
                if len(error.args) == 1 and isinstance(error.args[0], str):
                    error.args = (in_callers_words(error.args[0]),)
                raise

        return call

    return decorate
