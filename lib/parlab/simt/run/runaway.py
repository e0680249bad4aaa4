"""The guard against loops that never end. It counts work, not time, so that every machine gives one verdict."""

import os

from ..errors import LaunchError, Place, RunawayError

MAX_WORK = 400_000  # about as many statements of a small launch: some seconds
MAX_ITERATIONS = 10_000_000


class LoopGuard:
    def __init__(self) -> None:
        text = os.environ.get("PARLAB_SIM_PATIENCE", "1")
        try:
            scale = float(text)
        except ValueError:
            raise LaunchError(f"PARLAB_SIM_PATIENCE must be a number, not {text!r}") from None
        self.max_work, self.max_iterations = MAX_WORK * scale, MAX_ITERATIONS * scale
        self.work = 0.0

    def expired(self, iterations: int, work_at_entry: float) -> bool:
        """Whether to give up on a loop. One with few iterations may only have a heavy body, so it gets longer."""
        allowed = self.max_work if iterations > 100 else 2 * self.max_work
        return iterations > 10 and self.work - work_at_entry > allowed


def runaway(place: Place, what: str) -> RunawayError:
    return RunawayError(
        f"{place}: runaway loop: {what}. Does its condition ever become false? (A thread that waits for "
        "another waits for ever here.) If the loop is only long, set PARLAB_SIM_PATIENCE=10 or more."
    )
