"""How a launch shared out its work, judged by which threads used memory."""

from collections.abc import Sequence

import numpy as np

from parlab.simt import Trace
from parlab.teaching.kernels import Budget


def _accessors(traced: Trace, space: str, kinds: Sequence[str]) -> np.ndarray:
    """Return the number of the thread that made each such access."""
    threads = [step.threads for step in traced.steps if step.space == space and step.kind in kinds]
    return np.concatenate([np.zeros(0, int), *threads])


def busiest_reader(traced: Trace, space: str = "global") -> int:
    """Return the most reads of global or shared memory that any one thread made."""
    return int(np.bincount(_accessors(traced, space, ["load"])).max(initial=0))


def one_each(job: str, jobs: int, worker: str = "thread", *, by: Sequence[str] = ("store", "atomic")) -> Budget:
    """Return the budget that each job has a "thread" or a "warp" of its own, in blocks of whole warps.

    A worker is at work if it makes one of the accesses `by` to global memory.
    """
    size = {"thread": 1, "warp": 32}[worker]
    return Budget(
        f"{job}s with no {worker} of their own",
        lambda traced: jobs - len(np.unique(_accessors(traced, "global", by) // size)),
        0,
        f"a {worker} takes several {job}s while others stand idle. The launch is the loop: give each one {job}.",
    )
