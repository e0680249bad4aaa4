"""How far `on_cores`, run on one core, is from the time on real ones. It needs Linux and 8 idle cores.

python benchmarks/core_model/error.py development held_out
"""

import argparse
import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from parlab.teaching.threads import on_cores
from parlab.timing import measure

Program = Callable[[int], object]  # takes the number of workers
ALL_THREADS = numba.get_num_threads()


def whole_cores() -> list[int]:
    """Return one processor of each core, so that no two share one by hyper-threading."""
    lists = (Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") for cpu in os.sched_getaffinity(0))
    return sorted({int(path.read_text().replace("-", ",").split(",")[0]) for path in lists})


def keep_to(cpus: list[int]) -> None:
    for thread in psutil.Process().threads():
        if psutil.pid_exists(thread.id):
            os.sched_setaffinity(thread.id, cpus)


def factor(name: str, program: Program, cpus: list[int]) -> float:
    """Print one point, and return the modelled time over the measured one."""
    keep_to(cpus[-1:])
    numba.set_num_threads(ALL_THREADS)
    model = on_cores(lambda: program(len(cpus)), len(cpus), repeats=2)
    keep_to(cpus)
    numba.set_num_threads(len(cpus))
    with threadpool_limits(1, "blas"):
        measured = measure(lambda: program(len(cpus)), repeats=5).median
    times = "".join(f"{1000 * seconds:9.1f}" for seconds in (model.work, model.gil, model.seconds, measured))
    print(f"{name:24}{len(cpus):5}{times}{model.seconds / measured:8.2f}{'  warns' if model.warnings else ''}")
    return model.seconds / measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=["development", "held_out"])
    parser.add_argument("--cores", nargs="+", type=int, default=[2, 4, 8])
    options, cpus = parser.parse_args(), whole_cores()
    if len(cpus) < max(options.cores):
        sys.exit(f"This machine has only {len(cpus)} whole cores.")
    for name in options.sets:
        print(f"{name:24}cores  work ms   GIL ms modelled measured   ratio")
        programs = import_module(name).PROGRAMS
        ratios = np.array([factor(each.__name__, each, cpus[:cores]) for each in programs for cores in options.cores])
        factors = np.maximum(ratios, 1 / ratios)
        print(
            f"{len(factors)} points: median factor {np.median(factors):.2f}, {(factors <= 1.25).sum()} within 1.25, "
            f"{(factors > 2).sum()} beyond 2, worst {factors.max():.2f}"
        )


if __name__ == "__main__":
    main()
