"""Find two threads that change the same thing with nothing to keep them apart.

Threads run one at a time, so a change that appears at the end of a turn was made by that thread, even in compiled
code. Two changes race unless a start, a join or a lock forces one to come first, whichever order they ran in.
"""

import pickle
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from parlab.teaching.threads.scheduler import Stamp

Contents = Any  # a copy of what is watched: an array, or else a dict of its items

_MOST_ELEMENTS = 50_000  # a check's cases are small, so anything larger is the notebook's own data
_GENERATORS = np.random.Generator, np.random.RandomState


@dataclass
class _Watched:
    name: str
    value: object
    read: Callable[[], Contents]
    contents: Contents
    writers: dict[Hashable, Stamp] = field(default_factory=dict)


class RaceDetector:
    def __init__(self) -> None:
        self.watched: dict[int, _Watched] = {}
        self.last_writes: dict[int, Stamp] = {}  # by thread
        self.race = ""

    def watch_frame(self, frame: FrameType) -> None:
        """Watch all that a running function can reach, and its variables that other functions can assign to."""
        code, variables, module = frame.f_code, frame.f_locals, frame.f_globals
        for name, value in [*variables.items(), *((name, module.get(name)) for name in code.co_names)]:
            self.watch(name, value, module["__name__"])
        if code.co_cellvars:
            self._add("", frame, lambda: {name: frame.f_locals.get(name) for name in code.co_cellvars})
        self._add("", code, lambda: {name: module.get(name) for name in code.co_names})

    def watch(self, name: str, value: object, module: str = "") -> None:
        if isinstance(value, np.ndarray):
            while isinstance(value.base, np.ndarray):
                value = value.base
            if value.size <= _MOST_ELEMENTS and value.dtype.kind in "biuf":
                self._add(name, value, value.copy)
        elif isinstance(value, _GENERATORS):
            bits = value.bit_generator if isinstance(value, np.random.Generator) else value._bit_generator
            self._add(name, value, lambda: {"state": pickle.dumps(bits.state)})
        elif isinstance(value, list | tuple | dict) and len(value) <= 1000:
            if not isinstance(value, tuple):
                self._add(name, value, lambda: dict(value) if isinstance(value, dict) else dict(enumerate(value)))
            if name.count("[") < 2:
                for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
                    self.watch(f"{name}[{key!r}]", item)
        elif type(value).__module__ == module and hasattr(value, "__dict__"):
            self.watch(f"vars({name})", vars(value))

    def _add(self, name: str, value: object, read: Callable[[], Contents]) -> None:
        if id(value) not in self.watched:
            self.watched[id(value)] = _Watched(name, value, read, read())

    def blame(self, now: Stamp) -> None:
        """Put every change since the last call down to the thread of `now`."""
        for item in list(self.watched.values()):
            before, item.contents = item.contents, item.read()
            for key in _changes(item.value, before, item.contents):
                earlier, item.writers[key] = item.writers.get(key), now
                self.last_writes[now.thread] = now
                if earlier and not earlier.precedes(now) and not self.race:
                    self.race = _describe(item, key)


def _changes(value: object, before: Contents, after: Contents) -> Iterable[Hashable]:
    if isinstance(before, np.ndarray):
        if before.tobytes() == after.tobytes():
            return []
        return map(tuple, np.argwhere((before != after) & ((before == before) | (after == after))).tolist())
    if isinstance(value, list) and len(before) != len(after):  # `append` and `pop` are safe from any thread
        return []
    if isinstance(value, _GENERATORS):
        return ["state"] if before != after else []
    return [key for key in after if before.get(key) is not after[key]]


def _describe(item: _Watched, key: Hashable) -> str:
    if isinstance(item.value, _GENERATORS):
        return (
            f"two threads draw from one random generator, `{item.name}`.\n"
            "  Likely cause: a generator is shared state. Give each worker its own, with `spawn`."
        )
    index = ", ".join(map(repr, key if isinstance(key, tuple) else [key]))
    return (
        f"there is a race on `{f'{item.name}[{index}]' if item.name else key}`: two threads change it, and no lock, "
        "barrier or join keeps them apart, so an update can be lost.\n"
        "  Likely cause: a shared accumulator. Give each worker its own, or let all of them take one and the same lock."
    )
