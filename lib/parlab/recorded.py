"""Measurements recorded on a named machine for lessons to show. Each is a JSON file in its lesson's folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

Row = dict[str, Any]
Source = Literal["measured", "recorded", "modelled"]


class Label(str):
    """The words that say where a number came from, such as "recorded on an H100"."""

    source: Source

    def __new__(cls, source: Source, where: str = "") -> Self:
        label = super().__new__(cls, f"{source} {where}".strip())
        label.source = source
        return label


@dataclass(frozen=True)
class Recording:
    """One experiment's rows of results, with the command, the day and the machine that gave them."""

    command: str
    date: str
    machine: dict[str, Any]
    rows: list[Row]

    @property
    def cpu_label(self) -> Label:
        """The label for a figure of CPU results."""
        return Label("recorded", f"on {self.machine['cores']} cores, {self.machine['cpu']}")

    @property
    def gpu_label(self) -> Label:
        """The label for a figure of GPU results."""
        return Label("recorded", f"on {self.machine['gpu']}")

    def where(self, **wanted: object) -> list[Row]:
        """Return the rows that have the wanted values."""
        return [row for row in self.rows if all(row.get(key) == value for key, value in wanted.items())]


def _files() -> dict[str, Path]:
    return {path.stem: path for path in Path(__file__).parent.glob("lessons/*/recordings/*.json")}


def names() -> list[str]:
    """Return the experiments that have a recording."""
    return sorted(_files())


def load(name: str) -> Recording:
    """Return the recording of the experiment with this name."""
    if name not in names():
        raise ValueError(f"there is no recording named {name!r}; there are: {', '.join(names())}")
    return Recording(**json.loads(_files()[name].read_text(encoding="utf-8")))
