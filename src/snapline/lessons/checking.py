"""The kinds of exercise, and how an answer is compared with right and wrong ones."""

import contextlib
import copy
import inspect
import io
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from snapline.lessons import running

MAX_PRINTED = 4_000

Function = Callable[..., Any]


@dataclass(frozen=True)
class Verdict:
    """What a check found. `passed` is None until there is something to judge.

    `message` is Markdown. `detail` may quote the learner, so it is plain text.
    """

    passed: bool | None
    message: str
    detail: str = ""
    pictures: Sequence[Any] = ()

    def __bool__(self) -> bool:
        return bool(self.passed)

    @property
    def heading(self) -> str:
        return {True: "Right.", False: "Not yet.", None: ""}[self.passed]

    def __repr__(self) -> str:
        return f"{self.heading} {self.message}\n{self.detail}".strip()


@dataclass(frozen=True)
class Coding:
    """An exercise that asks for the function `name`. `judge` tries it out."""

    name: str
    title: str
    task: str
    starter: str
    code: str
    judge: Callable[[Function], Verdict]
    seconds: float = 10

    def __post_init__(self) -> None:
        for text in ("task", "starter", "code"):
            object.__setattr__(self, text, textwrap.dedent(getattr(self, text)).strip())

    @property
    def solution(self) -> str:
        return f"```python\n{self.code}\n```"

    def check(self, answer: str | Function) -> Verdict:
        """Judge a function, or the code that defines it.

        >>> from snapline.lessons.exercises.by_hand import SIGMOID
        >>> SIGMOID.check(lambda z: 1 / (1 + np.exp(-z))).passed
        True
        """
        printed = io.StringIO()
        try:
            with (
                contextlib.redirect_stdout(printed),
                np.errstate(all="ignore"),
                running.time_limit(self.seconds),
            ):
                verdict = self._judge(answer)
        except running.TooSlow:
            message = f"Your code was stopped after {self.seconds:g} seconds."
            verdict = Verdict(False, f"{message} Does every loop come to an end?")
        except (Exception, SystemExit) as error:
            verdict = Verdict(False, *running.explain(error))
        if output := printed.getvalue().rstrip():
            if len(output) > MAX_PRINTED:
                output = output[:MAX_PRINTED] + "\n(and more)"
            detail = f"{verdict.detail}\n\nYour code printed:\n{output}"
            return replace(verdict, detail=detail.lstrip("\n"))
        return verdict

    def _judge(self, answer: Any) -> Verdict:
        if isinstance(answer, str):
            answer = running.definitions(answer).get(self.name)
        if not callable(answer):
            return Verdict(False, f"Keep the line that starts with `def {self.name}(`.")
        return self.judge(answer)


@dataclass(frozen=True)
class Comparison:
    """A judge that compares a function with the `right` one on each of the `cases`.

    `mistakes` maps advice to a function that makes the mistake it is about.
    """

    right: Function
    cases: Sequence[Mapping[str, Any]]
    mistakes: Mapping[str, Function]
    praise: str
    hint: str
    reference: str = "expected"
    show_agreement: bool = False

    def __call__(self, answer: Function) -> Verdict:
        # All cases come first, since two mistakes can agree on one of them.
        tried = [(case, _call(answer, case)) for case in self.cases]
        accounts = []
        for case, got in tried:
            expected = _call(self.right, case)
            accounts.append(self._account(case, got, expected))
            if not _same(got, expected):
                return Verdict(False, self._advice(got, tried), accounts[-1])
        return Verdict(True, self.praise, accounts[0] if self.show_agreement else "")

    def _advice(self, got: Any, tried: Sequence[tuple[Any, Any]]) -> str:
        if got is ...:
            return running.HINTS["ellipsis"]
        if got is None:
            return "Your function gave nothing back. End it with `return`."
        for advice, mistake in self.mistakes.items():
            with contextlib.suppress(ArithmeticError, ValueError):
                if all(_same(seen, _call(mistake, case)) for case, seen in tried):
                    return advice
        return self.hint

    def _account(self, case: Mapping[str, Any], got: Any, expected: Any) -> str:
        given = ", ".join(f"{name} = {_brief(value)}" for name, value in case.items())
        results = [("yours", got), (self.reference, expected)]
        lines = [f"{name + ':':<10}{_brief(value)}" for name, value in results]
        return "\n".join([f"With {given}", *lines])


def _call(function: Function, case: Mapping[str, Any]) -> Any:
    """Pass copies, since an answer may change its arguments."""
    return function(*copy.deepcopy(list(case.values())))


def _same(got: Any, expected: Any) -> bool:
    if got is None:
        return False
    if isinstance(expected, tuple):
        fits = isinstance(got, tuple | list) and len(got) == len(expected)
        return fits and all(map(_same, got, expected))
    try:
        got, expected = (np.squeeze(np.asarray(v, float)) for v in (got, expected))
    except (TypeError, ValueError):
        return False
    return got.shape == expected.shape and np.allclose(
        got, expected, rtol=1e-6, atol=1e-9, equal_nan=True
    )


def _brief(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_brief, value))
    if isinstance(value, np.ndarray) and value.size > 12:
        return f"(an array of shape {value.shape})"
    if isinstance(value, np.ndarray):
        text = np.array2string(value, precision=6, separator=", ", suppress_small=True)
        return " ".join(text.split())
    if isinstance(value, float):
        return f"{value:.6g}"
    return textwrap.shorten("..." if value is ... else str(value), 200)


@dataclass(frozen=True)
class Question:
    """`replies` gives each option its explanation. Any of `right` passes."""

    prompt: str
    right: Sequence[str]
    replies: Mapping[str, str]


@dataclass(frozen=True)
class Quiz:
    """An exercise of questions with options to choose from."""

    title: str
    task: str
    questions: Sequence[Question]

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", inspect.cleandoc(self.task))

    @property
    def solution(self) -> str:
        return "\n".join(
            f"{number}. **{question.right[0]}.** {question.replies[question.right[0]]}"
            for number, question in enumerate(self.questions, 1)
        )

    def check(self, answers: Sequence[str | None]) -> Verdict:
        """Judge the option chosen for each question; None is no choice yet."""
        lines, right = [], 0
        for number, (question, answer) in enumerate(
            zip(self.questions, answers, strict=True), 1
        ):
            if answer is None:
                continue
            if answer not in question.replies:
                raise ValueError(f"Choose from {[*question.replies]}, not {answer!r}.")
            right += answer in question.right
            mark = "yes" if answer in question.right else "**no**"
            lines.append(f"- Question {number}: {mark}. {question.replies[answer]}")
        total = len(self.questions)
        if not lines:
            return Verdict(None, "Choose an answer to each question.")
        passed = False if right < len(lines) else (right == total or None)
        return Verdict(passed, "\n".join([f"{right} of {total} are right.\n", *lines]))


@dataclass(frozen=True)
class Challenge:
    """An exercise done with sliders: `check` judges the model that they set."""

    title: str
    task: str
    solution: str
    check: Callable[..., Verdict]


Exercise = Coding | Quiz | Challenge
