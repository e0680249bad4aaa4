"""The part of grading that runs inside the notebook's kernel."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from parlab.teaching import checker
from parlab.teaching.checking.reach import plain

_checked: dict[str, Callable[..., Any]] = {}


def load(file: str) -> list[str]:
    """Import an instructor's file, in place of any copy that a notebook imports, and return its exercises."""
    name, before = Path(file).stem, dict(checker.registered)
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = file
    sys.path.append(str(Path(file).parent))
    SourceFileLoader(name, file).exec_module(module)
    return [name for name, task in checker.registered.items() if task is not before.get(name)]


def start(log: str, files: Sequence[str]) -> None:
    """Append each verdict to the file `log` as it is given, so that it outlasts a later crash or hang."""

    def note(function: Callable[..., Any], verdict: checker.Verdict) -> None:
        _checked[verdict.name] = function
        with open(log, "a", encoding="utf-8") as file:
            print(verdict.name, verdict.status, file=file)

    checker.listeners.append(note)
    for file in files:
        load(file)


def check(name: str, namespace: Mapping[str, Any], only_if_new: bool) -> None:
    """Check the notebook's answer, if it has one."""
    function: Any = namespace.get(name)
    if getattr(plain(function), "__name__", None) == name and not (only_if_new and function is _checked.get(name)):
        checker.check(function)
