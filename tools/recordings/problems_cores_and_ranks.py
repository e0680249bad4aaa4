"""The worked answers of lesson 17, as modelled and as measured: on emulated hosts, and on real cores."""

import hosts
from parlab.lessons.problems_cores_and_ranks import buckets, heat, scan, sorting
from parlab.lessons.problems_cores_and_ranks.figures import PREFIX_SUM
from parlab.recorded import Row
from parlab.teaching.checker import judge
from parlab.teaching.problems.ranks import OnRanks
from recordings.on_hosts import OnHosts
from recordings.store import Runs
from recordings.worked import worked_answers
from recordings.worked_times import on_real_cores, on_real_ranks


def tiers_on_hosts(repeats: int = 5) -> list[Row]:
    """The links have the modelled bandwidth. Their latency is this machine's own, and less than the modelled one."""
    rows, worked = [], worked_answers("17")
    for problem in buckets.problem, heat.problem, sorting.problem:
        answers, cluster = worked[problem.name], problem.hardware
        assert isinstance(cluster, OnRanks)
        with hosts.hosts(cluster.ranks, 8e-6 * cluster.bandwidth):
            measured = on_real_ranks(answers, problem.timed_job(), cluster.layout, cluster.ranks, repeats)
        for tier, answer in answers.items():
            modelled = judge(problem.name, answer).data["cost"]
            rows.append({"problem": problem.name, "tier": tier, "modelled": modelled, "measured": measured[tier]})
    return rows


def tiers_on_cores() -> list[Row]:
    answers = worked_answers("17")[scan.problem.name]
    return on_real_cores(answers, scan.yardstick, scan.problem.timed_job().example.case, scan.CORES)


RUNS: Runs = {
    OnHosts("problems_network"): tiers_on_hosts,
    PREFIX_SUM: tiers_on_cores,
}
