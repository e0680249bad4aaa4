"""Lesson 11's timings of the all-reduces, through one machine's memory and over an emulated network."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from parlab import machine, mpi, recorded
from parlab.lessons.ring_allreduce.ranks import time_allreduces
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment

_QUICK_SIZES = [2**power for power in (4, 8, 12, 16, 18, 20, 22, 24)]


def measure(ranks: int, sizes: list[int], rounds: int) -> list[Row]:
    """Return a row for each method and each size in bytes, with the median seconds of `rounds` turns."""
    library = machine.mpi().description
    rows = mpi.run(time_allreduces, ranks, timeout=600, variables={"sizes": sizes, "rounds": rounds}).values[0]
    return [row | {"library": library} for row in rows]


ALLREDUCE = Experiment("allreduce", cores=4)


@dataclass(frozen=True)
class Timings:
    rows: list[Row]
    source: str

    @property
    def label(self) -> str:
        return f"{max(row['ranks'] for row in self.rows)} ranks, {self.source}"

    def of(self, method: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a method's message sizes, rising, and the seconds that each took."""
        nbytes, seconds = zip(*sorted((row["bytes"], row["seconds"]) for row in self.rows if row["method"] == method))
        return np.array(nbytes), np.array(seconds)

    def link(self) -> tuple[float, float]:
        """Fit latency and bandwidth to the single messages. In logarithms, every size counts and both stay positive."""
        nbytes, seconds = self.of("shift")

        def errors(logs: np.ndarray) -> np.ndarray:
            return np.log((np.exp(logs[0]) + nbytes / np.exp(logs[1])) / seconds)

        guess = np.log([seconds[0], nbytes[-1] / seconds[-1]])
        latency, bandwidth = np.exp(least_squares(errors, guess, bounds=(guess - 5, guess + 5), loss="soft_l1").x)
        return float(latency), float(bandwidth)


def emulated(megabits: int) -> Timings:
    """Return the recording from four hosts with links of 25 or 100 megabits a second."""
    recording = recorded.load("allreduce_network")
    return Timings(recording.where(megabits=megabits), f"emulated network, {recording.cpu_label}")


def timings() -> Timings:
    """Time the all-reduces here if four ranks can have a core each. If not, use the recording."""
    rows, label = ALLREDUCE.results(lambda: measure(4, _QUICK_SIZES, rounds=3))
    return Timings(rows, f"{rows[0]['library']}, {label}")
