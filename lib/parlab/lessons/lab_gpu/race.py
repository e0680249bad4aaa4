"""The job that the GPU lab times: one iteration on the pictures' features, repeated to make half a million points."""

import math
from collections import Counter
from functools import cache

import numpy as np

from parlab import gpu
from parlab._types import Answer, DeviceArray, Kernel
from parlab.gpu.model.estimate import Estimate
from parlab.gpu.model.programs import MAX_LAUNCHES, ProgramEstimate, intercepting_launches
from parlab.gpu.timing import time_launch
from parlab.simt import Configuration
from parlab.teaching.budgets import within_time
from parlab.teaching.checker import Wrong
from parlab.teaching.checking.tiers import Tiers
from parlab.teaching.shared import kmeans

COPIES = 50
TIERS = Tiers(good=2.3e-3, excellent=450e-6, quantity="kernels' time on an H100 (modelled)")


@cache
def one_copy() -> kmeans.Problem:
    points = kmeans.features()
    return kmeans.Problem("the timed job", points, points[:16], iterations=1)


def job(copies: int = COPIES) -> tuple[kmeans.Points, kmeans.Points]:
    """Return new arrays of the points and the centres."""
    return np.tile(one_copy().points, (copies, 1)), one_copy().centres.copy()


def verify(result: tuple[kmeans.Points, kmeans.Labels]) -> None:
    """Raise `Wrong` unless this is the job's result, apart from rounding and a few near ties."""
    centres, labels = one_copy().expected
    agreeing = np.mean(result[1].reshape(-1, len(labels)) == labels)
    if agreeing < 0.99 or not np.allclose(result[0], centres, atol=0.01):
        raise Wrong(
            "it passes the small cases, but its result for the timed job is wrong.\n"
            "  Likely cause: a grid that does not reach every point, or sums with too few digits."
        )


def modelled(answer: Answer, copies: int = COPIES) -> ProgramEstimate:
    """Estimate an answer's launches. Raise `Wrong` if they have a bug at this size, or leave points out.

    The time of atomics depends on how often labels collide, and `estimate_program` only makes labels up. So here the
    launches over all points are not run, and an array with one number for each point stands for the true labels.
    """
    points, centres = job(copies)
    labels = np.tile(one_copy().expected[1], copies)
    launches: list[Estimate] = []
    touched: Counter[str] = Counter()  # the bytes of each kernel that is given the points

    def launch(kernel: Kernel, config: Configuration, *args: DeviceArray) -> None:
        if len(launches) == MAX_LAUNCHES:
            raise Wrong(f"one iteration makes over {MAX_LAUNCHES} launches. Move the loop around them into a kernel.")
        labelled = [labels.astype(arg.dtype) if getattr(arg, "shape", ()) == labels.shape else arg for arg in args]
        modelled = gpu.estimate(kernel, config.blocks, config.threads, *labelled, shared_bytes=config.shared_bytes)
        launches.append(modelled)
        largest = max((getattr(arg, "size", 1) for arg in args), default=0)
        if largest >= points.size:
            touched[modelled.kernel] += int(modelled.touched_bytes)
        elif largest < len(points):
            kernel[config](*args)

    with intercepting_launches(launch), np.errstate(all="ignore"):
        answer(points, centres, 1)
    program = ProgramEstimate(launches)
    within_time(program, math.inf)
    for name, nbytes in touched.items():
        if nbytes < 0.8 * points.nbytes:
            raise Wrong(
                f"in the timed job, {name} is given all {len(points):,} points but reads only part of them.\n"
                "  Likely cause: a grid of a fixed size with no grid-stride loop, or an argument that is not used."
            )
    return program


def kernel_seconds(answer: Answer, copies: int = COPIES) -> float:
    """On a card, run the job and check its result. Return the measured time of the launches, without Python's."""
    times = []

    def launch(kernel: Kernel, config: Configuration, *args: DeviceArray) -> None:
        timed = time_launch(kernel, config.blocks, config.threads, *args, shared_bytes=config.shared_bytes)
        times.append(timed.seconds)
        kernel[config](*args)

    with intercepting_launches(launch):
        verify(answer(*job(copies), 1))
    return sum(times)
