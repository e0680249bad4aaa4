"""The job that the MPI lab times, and the cluster that it is modelled on."""

from collections.abc import Sequence

from parlab.mpi.events import Log
from parlab.mpi.replay import Replay, replay
from parlab.teaching.checking.tiers import Tiers
from parlab.teaching.shared import kmeans

RANKS, LATENCY, BANDWIDTH = 8, 1e-3, 100e6 / 8
ONE_CORE_SECONDS = 0.64  # what the whole job's arithmetic is taken to cost, on any machine
TIERS = Tiers(good=0.59, excellent=0.43, quantity=f"time on {RANKS} hosts (modelled)")


def job() -> kmeans.Problem:
    return kmeans.timed_job(n_points=4000, n_centres=64, iterations=30)


def on_the_cluster(logs: Sequence[Log], alone: Log) -> Replay:
    """Replay the ranks' logs, with their arithmetic scaled to `ONE_CORE_SECONDS`. `alone` is the log of one rank.

    So this machine's speed drops out, and what counts is how the work is shared and what is sent. Small shares cost
    somewhat more or less than their part of the whole, by luck of the cache, which is forgiven. Work that most ranks
    repeat is not.
    """
    together = sum(log.compute_seconds for log in logs)
    is_repeated = together > 0.6 * len(logs) * alone.compute_seconds
    scale = ONE_CORE_SECONDS / (alone.compute_seconds if is_repeated else together)
    return replay(logs, LATENCY, BANDWIDTH, compute_scale=scale)
