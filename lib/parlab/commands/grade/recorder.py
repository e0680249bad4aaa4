"""The part of grading that runs inside the notebook's kernel."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from parlab.teaching import checker

_checked: dict[str, Callable[..., Any]] = {}


def start(log: str) -> None:
    """Append each verdict to the file `log` as it is given, so that it outlasts a later crash or hang."""

    def note(function: Callable[..., Any], verdict: checker.Verdict) -> None:
        _checked[verdict.name] = function
        with open(log, "a", encoding="utf-8") as file:
            print(verdict.name, verdict.status, file=file)

    checker.listeners.append(note)


def finish(names: Sequence[str], namespace: Mapping[str, Any]) -> None:
    """Check the answers that the notebook never checked, or changed afterwards."""
    for name in names:
        function: Any = namespace.get(name)
        is_answer = getattr(getattr(function, "py_func", function), "__name__", None) == name
        if is_answer and function is not _checked.get(name):
            checker.check(function)
