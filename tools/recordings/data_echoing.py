"""Lesson 14's recordings: the PyTorch race of `torch_race`, and the grid that its widget shows.

The grid holds the fresh examples needed to reach the target accuracy, for each way of echoing.
Every variant, the plain pipeline included, gets the learning rate that does best on the validation images over three
seeds. It is then run with seven other seeds and judged on the test images. Unshuffled batch echoing is also run at
the plain pipeline's rate (tuned=False). Examples are counted and nothing is timed, so a busy machine does no harm.
It takes a quarter of an hour of processor time, so the variants are shared among the cores.
"""

import math
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from parlab import machine
from parlab.lessons.data_echoing.training import MAX_FRESH, PLACES, Variant, count_to_target
from parlab.progress import progress_bar
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment
from recordings.learning_rates import best_rate
from recordings.store import Runs

FACTORS = 2, 4, 6, 8, 16
BUFFERS = 0, 256, 1024
RATES = 0.2, 0.4, 0.1, 0.8, 0.05
TUNING_SEEDS, SEEDS = range(100, 103), range(7)


def tune(variant: Variant) -> tuple[float, float]:
    """Return the variant's best learning rate, and the fresh examples that it needs on average."""

    def needed(rate: float, seed: int, most: int) -> int | None:
        run = count_to_target(variant, rate, seed, "validation", max_fresh=most)
        return run.fresh if run.reached else None

    return best_rate(needed, RATES, TUNING_SEEDS, MAX_FRESH)


def judge(variant: Variant, rate: float) -> Row:
    """Return a row in which `fresh` is None for each seed that missed the target."""
    runs = [count_to_target(variant, rate, seed, "test") for seed in SEEDS]
    fresh = [run.fresh if run.reached else None for run in runs]
    median = sorted(fresh, key=lambda count: count or math.inf)[len(runs) // 2]
    return {**vars(variant), "rate": rate, "median": median, "missed": fresh.count(None), "fresh": fresh}


def tune_and_judge(variant: Variant) -> Row:
    rate, validation = tune(variant)
    return {"tuned": True, **judge(variant, rate), "validation": validation}


def _use_one_thread() -> None:
    """Keep a worker's BLAS to one core. The limit holds only for a loaded library, as NumPy's is in this module."""
    threadpool_limits(1)


def grid() -> list[Row]:
    variants = [Variant(), *(Variant(*setting) for setting in product(FACTORS, PLACES, BUFFERS))]
    with ProcessPoolExecutor(machine.cores(), get_context("spawn"), _use_one_thread) as pool:
        tuned = list(progress_bar(pool.map(tune_and_judge, variants), "variants", total=len(variants)))
        untuned = pool.map(partial(judge, rate=tuned[0]["rate"]), [Variant(factor) for factor in FACTORS])
        return tuned + [{"tuned": False, **row} for row in untuned]


def torch_race() -> list[Row]:
    from recordings.torch_race import race  # only this experiment needs PyTorch

    return race()


RUNS: Runs = {Experiment("echo_grid"): grid, Experiment("echo_torch", gpu=True, cores=16): torch_race}
