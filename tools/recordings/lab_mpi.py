"""Time the MPI lab's three tiers on real ranks, to see whether they come in the modelled order."""

from functools import partial

from parlab import mpi
from parlab._types import Answer, Communicator
from parlab.lessons.lab_mpi.race import RANKS, job
from parlab.recorded import Row
from parlab.teaching.cases import Case
from parlab.teaching.shared.experiment import Experiment
from parlab.timing import measure
from recordings.mpi_tiers import BY_TIER
from recordings.on_hosts import OnHosts, at_each_speed
from recordings.store import Runs


def time_tiers(ranks: int, repeats: int = 5) -> list[Row]:
    def timed(comm: Communicator, answers: dict[str, Answer], case: Case) -> dict[str, tuple]:
        runs = {tier: partial(answer, comm, **case) for tier, answer in answers.items()}
        return {tier: (run(), measure(run, repeats=repeats, synchronize=comm.Barrier)) for tier, run in runs.items()}

    results = mpi.run(timed, ranks, timeout=300, variables={"answers": BY_TIER, "case": job().case}).values[0]
    for result, _ in results.values():
        job().verify(result)
    return [{"tier": tier, "ranks": ranks, "seconds": timing.median} for tier, (_, timing) in results.items()]


RUNS: Runs = {
    OnHosts("lab_mpi_network"): partial(at_each_speed, partial(time_tiers, repeats=3), (RANKS,)),
    Experiment("lab_mpi", cores=RANKS): partial(time_tiers, RANKS, repeats=15),
}
