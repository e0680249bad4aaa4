"""Time the lab's three tiers on real ranks, to see whether they come in the modelled order."""

from collections.abc import Callable
from functools import partial
from typing import Any

from parlab import mpi
from parlab._types import Communicator
from parlab.lessons.lab_mpi.race import RANKS, job
from parlab.lessons.lab_mpi.versions import BY_TIER
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment
from parlab.timing import measure


def time_tiers(ranks: int, repeats: int = 5) -> list[Row]:
    def timed(comm: Communicator, answers: dict[str, Callable[..., Any]], case: dict[str, Any]) -> dict[str, Any]:
        runs = {tier: partial(answer, comm, **case) for tier, answer in answers.items()}
        return {tier: (run(), measure(run, repeats=repeats, synchronize=comm.Barrier)) for tier, run in runs.items()}

    results = mpi.run(timed, ranks, timeout=300, variables={"answers": BY_TIER, "case": job().case}).values[0]
    for result, _ in results.values():
        job().verify_roughly(result)
    return [{"tier": tier, "ranks": ranks, "seconds": timing.median} for tier, (_, timing) in results.items()]


THROUGH_MEMORY = Experiment("lab_mpi", cores=RANKS)
