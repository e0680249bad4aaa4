"""Point the imports of an earlier edition's code at where the current edition finds the same names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_FROM = re.compile(r"^([ \t]*)from (parlab[\w.]*) import (\([\w\s,]*\)|[\w ,]*\w)(?=[ \t]*(#|$))", re.MULTILINE)


class _Import(NamedTuple):
    module: str
    name: str
    alias: str  # what the notebook calls it

    def __str__(self) -> str:
        renaming = "" if self.alias == self.name else f" as {self.alias}"
        return f"from {self.module} import {self.name}{renaming}"


class Renewer:
    """Rewrites cells from a notebook whose code is `earlier`, for an edition whose code is `current`."""

    def __init__(self, earlier: Sequence[str], current: Sequence[str]) -> None:
        self._current = {found.alias: found for found in _imports_in(current)}
        # Functions such as `replay`, whose name the current edition gives to the module that holds them.
        self._displaced = {
            old
            for old in _imports_in(earlier)
            if (new := self._current.get(old.alias)) and old.module == f"{new.module}.{new.name}"
        }

    def __call__(self, source: str) -> str:
        for old in self._displaced:
            source = re.sub(rf"(?<![\w.])(?<!def ){old.alias}\(", f"{old.alias}.{old.name}(", source)
        return _FROM.sub(self._renewed, source)

    def _renewed(self, statement: re.Match[str]) -> str:
        imports, indent = _imports_of(statement), statement[1]
        lines = [self._line_for(old, indent) for old in imports]
        return statement[0] if lines == list(map(str, imports)) else "\n".join(indent + line for line in lines)

    def _line_for(self, old: _Import, indent: str) -> str:
        new = self._current.get(old.alias)
        if old == new or (old not in self._displaced and _still_exists(old)):
            return str(old)
        if new:
            return str(new)
        comment = f"# The course no longer has this: {old}"
        return f"pass  {comment}" if indent else comment


def _imports_of(statement: re.Match[str]) -> list[_Import]:
    entries = [entry.split() for entry in statement[3].strip("()").split(",") if entry.strip()]
    return [_Import(statement[2], words[0], words[-1]) for words in entries]


def _imports_in(sources: Sequence[str]) -> list[_Import]:
    return [found for statement in _FROM.finditer("\n".join(sources)) for found in _imports_of(statement)]


def _still_exists(wanted: _Import) -> bool:
    try:
        return hasattr(__import__(wanted.module, fromlist=[wanted.name]), wanted.name)
    except ImportError as error:
        return not (error.name or "").startswith("parlab")  # what is missing may be a package that it needs
