"""Lesson 07a's recordings, against which it holds the model: its launches' times, and an Nsight Compute report."""

import csv
import shutil
import subprocess
import sys
from functools import partial

import numpy as np

from parlab.gpu import xp
from parlab.gpu.timing import seconds_on_card, time_launch
from parlab.lessons.tuning_kernels import kernels
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment

BLOCKS = (8, 33, 132, 264, 528, 1056, 4224, 2**15, 2**17, 2**20)
THREADS = (32, 64, 128, 256, 1024)
TABLES = (2**12, 2**20, 2**25)

_PROFILED = """
from parlab.gpu import xp
from parlab.lessons.tuning_kernels import kernels
blocks, threads, *matrices = kernels.product_launch()
kernels.product_in_tiles[blocks, threads](*(each.allocate(xp) for each in matrices))
"""


def time_launches() -> list[Row]:
    def row(kernel: str, launch: tuple, **facts: int) -> Row:
        return {"kernel": kernel, **facts, "seconds": time_launch(getattr(kernels, kernel), *launch).seconds}

    matrix = xp.random.random((kernels.SIDE, kernels.SIDE), np.float32)
    return [
        *(row("axpy", kernels.axpy_launch(b, t), blocks=b, threads=t) for t in THREADS for b in BLOCKS),
        *(row(name, kernels.density_launch()) for name in ("slow_density", "single_density")),
        *(row(name, kernels.product_launch()) for name in ("plain_product", "product_in_tiles")),
        {"kernel": "cuBLAS", "seconds": seconds_on_card(partial(xp.matmul, matrix, matrix), burst=20)},
        *(row("binary_search", kernels.search_launch(entries), entries=entries) for entries in TABLES),
    ]


def profile_product() -> list[Row]:
    """Return the lines of Nsight Compute's report on the tiled product."""
    if not shutil.which("ncu"):
        raise RuntimeError("this recording needs Nsight Compute's `ncu` on the PATH")
    options = "--clock-control none --section SpeedOfLight --section LaunchStats --section Occupancy --csv"
    command = ["ncu", *options.split(), "--kernel-name", "regex:product_in_tiles", sys.executable, "-c", _PROFILED]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    report = csv.DictReader(line for line in printed.splitlines() if line.startswith('"'))
    fields = {"section": "Section Name", "metric": "Metric Name", "unit": "Metric Unit", "value": "Metric Value"}
    return [{ours: line[theirs] for ours, theirs in fields.items()} for line in report if line["Metric Name"]]


TUNING = Experiment("tuning_kernels", gpu=True)
NSIGHT = Experiment("nsight_report", gpu=True)
