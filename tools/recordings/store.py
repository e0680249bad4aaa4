"""Rows of measurements as a recording's file, or as a table to read. Both name the machine."""

import datetime
import json
import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from parlab import machine
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment, card_name

Runs = dict[Experiment, Callable[[], list[Row]]]

_PACKAGES = "numpy", "numba", "numba-cuda", "cupy-cuda12x", "cupy-cuda13x", "mpi4py", "tomotopy", "torch"


def store(name: str, rows: Sequence[Row], folder: Path) -> None:
    """Write an experiment's rows in `folder`, with the day and the machine."""
    command, today = f"python tools/record.py {name}", datetime.date.today().isoformat()
    head = json.dumps({"command": command, "date": today, "machine": this_machine()}).removesuffix("}")
    lines = ",\n".join(json.dumps(_rounded(row)) for row in rows)  # a row to a line keeps diffs readable
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(f'{head}, "rows": [\n{lines}\n]}}\n', encoding="utf-8")


def this_machine() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return {"cpu": machine.cpu_name(), "cores": machine.cores(), "gpu": card_name(), "versions": versions}


def table(rows: Sequence[Row]) -> str:
    """Return a line about this machine, then a line for each row, without the values that are lists."""
    lines = [str(this_machine())]
    for row in rows:
        lines.append("  ".join(f"{key}={value}" for key, value in _rounded(row).items() if not isinstance(value, list)))
    return "\n".join(lines)


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value
