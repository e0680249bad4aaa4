"""The check and the hints of lab 09a: k-means on a GPU."""

from contextlib import suppress

import numpy as np

from parlab import gpu
from parlab._types import Answer, Kernel
from parlab.gpu.model.limits import LIMITS
from parlab.gpu.model.programs import intercepting_launches
from parlab.lessons.lab_gpu import race
from parlab.simt import Configuration, Launch, SimulatorError
from parlab.teaching import pictures
from parlab.teaching.cases import attempt, same
from parlab.teaching.checker import Passed, Wrong, exercise
from parlab.teaching.kernels import Illustration
from parlab.teaching.shared import kmeans
from parlab.teaching.time_pictures import time_by_line
from parlab.timing import format_seconds

_CAUSES = {
    "race": "threads update one sum without an atomic, or a barrier is missing. Blocks cannot wait for one another, "
    "so a step that needs every block's result needs a launch of its own.",
    "out-of-bounds": "a thread beyond the last point, or a loop that assumes 16 centres or 49 features.",
    "uninitialized": "shared and local memory start with rubbish in them. Fill every slot that you read or add to.",
    "barrier": "threads beyond the last point return, or skip a branch, before a `syncthreads`. All must reach it.",
    "shuffle": "threads beyond the last point have left, or the mask names too few lanes.",
}


@exercise(
    "kmeans_on_gpu",
    hints=[
        "To make it work: launch three kernels in each iteration. One labels the points, one adds each point to its "
        "centre's sum and count, and one divides. Copy the points to the card once, before the loop.",
        "To make it work: give each point a thread. Many points share a centre, so add with `cuda.atomic.add`, to sums "
        "and counts that start from 0 in every iteration.",
        "To reach good: 25 million atomics queue for only 800 addresses. Privatise them, as in lesson 05: each block "
        "adds into its own table in shared memory, and adds that table to the global one at the end.",
        "To reach good: every block pays for clearing and merging its table. Launch a few hundred blocks, and let "
        "them cover the points with a grid-stride loop.",
        "To reach excellent: `distance = 0.0` makes the sum float64. And each feature of a point is loaded again for "
        "every centre: load the point once, into a `cuda.local.array`, and keep the centres in shared memory.",
        "To reach excellent: a local array stays in registers only if its loops have a constant length. Always loop "
        "over 49 features, and fill those that a small case lacks with 0, in the point and in the centres.",
        'To go further: with `xp.asarray(points, order="F")`, neighbouring threads read neighbouring addresses.',
    ],
    library=["parlab.teaching.shared.kmeans.reference"],
    seconds=120,
)
def _kmeans_on_gpu(answer: Answer) -> Passed:
    if hasattr(answer, "py_func"):
        raise Wrong("this function runs on the host and launches your kernels, so it takes no `@cuda.jit` of its own.")
    problems = kmeans.problems()
    for problem in problems:
        _try_on_the_simulator(answer, problem)
    _refuse_work_outside_kernels(answer)
    measured = "nothing was measured, because there is no GPU"
    if gpu.on_gpu:  # only now, since a bad address can end the whole CUDA session
        for problem in problems:
            try:
                problem.verify(attempt(answer, problem.case)[0])
            except Wrong as wrong:
                raise Wrong(f"it passes on the simulator, but on the GPU {wrong}") from None
    program = race.modelled(answer)
    if gpu.on_gpu:
        measured = f"your kernels took {format_seconds(race.kernel_seconds(answer))}, measured on {gpu.description}"
    slowest = program.slowest
    picture = time_by_line(slowest)
    picture.claim = f"The kernel that takes the most time is {slowest.kernel}"
    each_kernel = ", ".join(f"{each.kernel} {format_seconds(each.seconds)}" for each in program.launches[:6])
    limit = f"{slowest.limit} ({LIMITS[slowest.limit]}).\nMost time: {slowest.dearest_line}.\nLaunches: {each_kernel}."
    return race.TIERS.passed(
        f"{len(problems)} small cases",
        program.seconds,
        limit,
        measured=f"The tier comes from the model; on this run: {measured}.",
        picture=picture,
    )


def _try_on_the_simulator(answer: Answer, problem: kmeans.Problem) -> None:
    def launch(kernel: Kernel, config: Configuration, *args: object) -> None:
        traced = gpu.trace(kernel, config.blocks, config.threads, *args, shared_bytes=config.shared_bytes)
        if traced.hazards:
            hazard = traced.hazards[0]
            raise Wrong(
                f"{hazard}\n  Case:     {traced.kernel}[{config.blocks}, {config.threads}] with {problem.about}\n"
                f"  Likely cause: {_CAUSES[hazard.kind]}",
                picture=Illustration(pictures.source, traced),
            )

    with intercepting_launches(launch):
        result, after = attempt(answer, problem.case)
    for name in "points", "centres":
        if not same(after[name], problem.case[name], rtol=0):
            raise Wrong(
                f"it overwrites `{name}`. Work on a copy: `xp.array` always makes one, but `xp.asarray` may not."
            )
    _refuse_unfilled_centres(problem, result)
    problem.verify(result)


def _refuse_unfilled_centres(problem: kmeans.Problem, result: object) -> None:
    """If every centre gets points, one that is not finite cannot come from the usual division by a count of 0."""
    has_empty_cluster = len(np.unique(problem.expected[1])) < len(problem.centres)
    match result:
        case np.ndarray() as centres, _ if not has_empty_cluster and not np.isfinite(centres).all():
            raise Wrong(
                f"the centres are not finite with {problem.about}.\n  Likely cause: sums or counts that are never "
                "filled, or that do not start from 0. `cuda.device_array` does not clear its memory."
            )


def _refuse_work_outside_kernels(answer: Answer) -> None:
    """Show the kernels other points than the host has. A result that fits the host's points is not their work."""
    problem = kmeans.random_problem(n_points=97, n_features=4, n_centres=3, iterations=1)

    def mirrored(arg: object) -> object:
        if not getattr(arg, "ndim", 0):
            return arg
        data = gpu.to_host(arg)
        is_point = np.isin(data, problem.points)
        return np.where(is_point, problem.points.max() - data, data) if is_point.any() else arg

    def launch(kernel: Kernel, config: Configuration, *args: object) -> None:
        Launch(kernel, config.blocks, config.threads, *map(mirrored, args), shared_bytes=config.shared_bytes).run()

    # An answer that fails on such mixed-up data depends on its kernels, which is all that is asked here.
    with suppress(SimulatorError, ValueError, IndexError), intercepting_launches(launch), np.errstate(all="ignore"):
        centres, labels = answer(problem.points.copy(), problem.centres.copy(), 1)
        rule = "The model times only kernels, so give them the points as they are, and let them do that work."
        if same(labels, problem.expected[1]):
            raise Wrong(f"the result is right, but NumPy or `xp` works out the distances, and no kernel does. {rule}")
        if same(centres[labels[0]], problem.points[labels == labels[0]].mean(axis=0), rtol=1e-4):
            raise Wrong(f"the result is right, but NumPy or `xp` adds up the points, and no kernel does. {rule}")
