"""An experiment needs hardware that a learner may lack: measure it here if we can, or else read its recording."""

import datetime
import json
import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

from parlab import machine, recorded
from parlab.recorded import Row

_PACKAGES = "numpy", "numba", "numba-cuda", "cupy-cuda12x", "cupy-cuda13x", "mpi4py", "tomotopy", "torch"


class Results(NamedTuple):
    rows: list[Row]
    label: str  # where the rows came from, for a figure's title


@dataclass(frozen=True)
class Experiment:
    """A lesson's measurements. Define it in the lesson's `experiments` module, where tools/record.py looks for it.

    `run` takes them all, at full size, for the recording. They need a GPU if `gpu` is true, and at least `cores` cores.
    """

    name: str
    run: Callable[[], list[Row]]
    gpu: bool = False
    cores: int = 1

    def lacks(self) -> str:
        """Say what this machine lacks for the experiment, or return "" if it lacks nothing."""
        if self.gpu and _card() is None:
            return "a GPU"
        return f"{self.cores} cores" if machine.cores() < self.cores else ""

    def results(self, measure: Callable[[], list[Row]], /, **wanted: Any) -> Results:
        """Return the rows of `measure()`, or the recorded rows with the `wanted` values if it cannot run here.

        `measure` may itself find that it cannot, and then returns no rows.
        """
        if self.lacks() or not (rows := measure()):
            return self.recorded(**wanted)
        if not self.gpu:
            return Results(rows, f"measured on {machine.cores()} cores")
        from parlab.gpu._runtime import release_memory

        release_memory()
        return Results(rows, f"measured on {_card()}")

    def recorded(self, **wanted: Any) -> Results:
        """Return the recorded rows that have the `wanted` values."""
        recording = recorded.load(self.name)
        return Results(recording.where(**wanted), recording.gpu_label if self.gpu else recording.cpu_label)

    def record(self, folder: Path) -> list[Row]:
        """Run the experiment, store its rows in `folder` with the day and the machine, and return them."""
        if lacking := self.lacks():
            raise RuntimeError(f"the experiment {self.name} needs {lacking}")
        rows = [_rounded(row) for row in self.run()]
        command, today = f"python tools/record.py {self.name}", datetime.date.today().isoformat()
        head = json.dumps({"command": command, "date": today, "machine": this_machine()}).removesuffix("}")
        lines = ",\n".join(json.dumps(row) for row in rows)  # a row to a line keeps diffs readable
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.name}.json").write_text(f'{head}, "rows": [\n{lines}\n]}}\n', encoding="utf-8")
        return rows


def this_machine() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return {"cpu": machine.cpu_name(), "cores": machine.cores(), "gpu": _card(), "versions": versions}


def table(rows: Sequence[Row]) -> str:
    """Return a line about this machine, then a line for each row, without the values that are lists."""
    lines = [str(this_machine())]
    for row in rows:
        lines.append("  ".join(f"{key}={value}" for key, value in _rounded(row).items() if not isinstance(value, list)))
    return "\n".join(lines)


def _card() -> str | None:
    from parlab import gpu  # not at the top: a lesson on threads need not start CUDA

    return gpu.description if gpu.on_gpu else None


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value
