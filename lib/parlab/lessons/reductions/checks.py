"""Checks and hints for lesson 07. The data are small whole numbers, so every order of addition gives one sum."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from parlab._types import Answer, Kernel
from parlab.gpu import cuda
from parlab.lessons.reductions import kernels
from parlab.lessons.reductions.kernels import THREADS
from parlab.simt import Trace, ceil_div
from parlab.teaching import pictures
from parlab.teaching.cases import Case, compare, same
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.checking.work_shares import busiest_reader
from parlab.teaching.kernels import Budget, Trial, pictured, run_kernel, try_kernel, within_budget
from parlab.teaching.widgets import Explorer

_CHOOSE_LANE = "parlab.lda.gpu.sampler.choose_lane"
_FIRST_WARP_ONLY = "only a block's first warp is right. Use `cuda.laneid`: threadIdx.x runs on past 31."


def _numbers(n: int) -> NDArray[np.float32]:
    return np.random.default_rng(n).integers(1, 100, n).astype(np.float32)


def _wavefronts(traced: Trace) -> int:
    return traced.shared_load_wavefronts + traced.shared_store_wavefronts


def _block_sums(n: int) -> Trial:
    x = _numbers(n)
    rows = np.pad(x, (0, -n % THREADS)).reshape(-1, THREADS)
    blocks, first_block_only = len(rows), np.r_[rows[0].sum(), rows[1:, 0]]
    powers_of_two = rows[:, [0, *(2**k for k in range(8))]]
    spread_slots = "the slots in use are spread out. Neighbouring threads should use neighbouring slots."
    spread_threads = "the working threads are spread over many warps, or one thread does all the adding."
    serial = "a thread adds up slots in a loop of its own. Fold in each of the eight rounds, with two reads a thread."
    return Trial(
        blocks,
        THREADS,
        {"x": x, "sums": np.zeros(blocks, np.float32)},
        "sums",
        rows.sum(axis=1),
        rtol=1e-6,
        hazards={"out-of-bounds": "too many threads add. Only those with `t < gap` have a partner in `part`."},
        mistakes={
            "the last round, with a gap of 1, is missing.": rows[:, ::2].sum(axis=1),
            "the upper half is never added. The first gap is THREADS // 2.": rows[:, :128].sum(axis=1),
            "slots are overwritten. Add to them with `+=`.": rows[:, -1],
            "only the first block adds. Test `t`, the thread's place in its block, not `i`.": first_block_only,
            "the gap grows. It should start at THREADS // 2 and halve.": powers_of_two.sum(axis=1),
        },
        otherwise="a slot is added twice or not at all. Follow 8 slots on paper; the total must end in part[0].",
        budgets=[
            Budget("the worst bank conflict, in ways", lambda t: t.worst_bank_conflict, 1, spread_slots),
            Budget("shared wavefronts for each block", lambda t: _wavefronts(t) / blocks, 60, spread_threads),
            Budget("atomic operations", lambda t: t.atomics, 0, "atomics take turns. Add in pairs instead."),
            Budget("reads of global memory", lambda t: t.global_loads, n, "the numbers are in `part` already."),
            Budget("shared reads by the busiest thread", partial(busiest_reader, space="shared"), 2 * 8 + 1, serial),
        ],
    )


@exercise(
    "sum_by_folding",
    library=[kernels.folded_tree],
    hints=[
        "Keep the loop of `packed_tree`, but let `gap` start at THREADS // 2 and halve.",
        "In each round the threads with t < gap add part[t + gap] to their own slot.",
        "The barrier goes inside the loop but outside the `if`: every thread must reach it.",
    ],
)
@pictured()
def _sum_by_folding(answer: Kernel) -> str:
    sizes = 256, 1, 700, 1025
    for n in sizes:
        try_kernel(answer, _block_sums(n))
    return f"{len(sizes)} sizes, within budget"


def _calling_with_one(function: Answer) -> Kernel:
    @cuda.jit
    def call_with_value(values, out):
        i = cuda.grid(1)
        out[i] = function(values[i])

    return call_with_value


def _calling_with_two(function: Answer) -> Kernel:
    @cuda.jit
    def call_with_draw(running, u, out):
        i = cuda.grid(1)
        out[i] = function(running[i], u[i // 32])

    return call_with_draw


def _run_warps(
    answer: Answer, caller: Callable[[Answer], Kernel], case: Case, verify: Callable[[np.ndarray], None], shuffles: int
) -> None:
    """Call a device function in blocks of two warps, and let `verify` judge its results, a row for each warp."""
    if not hasattr(answer, "py_func"):
        raise Wrong("this is a plain function. Keep `@cuda.jit(device=True)` above it.")
    n = len(next(iter(case.values())))
    case = {**case, "out": np.zeros(n, np.float32)}
    traced = run_kernel(caller(answer), n // 64, 64, case, lambda after: verify(after["out"].reshape(-1, 32)))
    one_by_one = "values are fetched one lane at a time. In one shuffle, every lane can fetch from a different lane."
    within_budget("shuffles for each warp", traced.shuffles / (n // 32), shuffles, one_by_one)
    needless = "a shuffle reads another lane's register, so no shared array is needed."
    within_budget("uses of shared memory", _wavefronts(traced) + traced.atomics, 0, needless)


def _at_the_return(traced: Trace) -> Explorer:
    """Open the step-through at the answer's last statement, and not in the kernel that calls it."""
    return pictures.steps(traced, step=sum(step.kind == "statement" for step in traced.steps))


def _warps() -> NDArray[np.float32]:
    """Return six warps' values. The first two can be worked by hand."""
    return np.vstack([np.ones(32), np.arange(32), _numbers(128).reshape(4, 32)]).astype(np.float32)


@exercise(
    "add_across_warp",
    library=[kernels.warp_sum],
    hints=[
        "It is exercise 1 with `value` in place of part[t]. The gaps are 16, 8, 4, 2 and 1.",
        "`cuda.shfl_down_sync(ALL_LANES, value, gap)` takes the place of part[t + gap].",
        "Use no `if`: every lane must call the shuffle. What the upper lanes end up with does not matter.",
    ],
)
@pictured(_at_the_return)
def _add_across_warp(answer: Answer) -> str:
    warps = _warps()

    def verify(results: NDArray[np.float32]) -> None:
        sums, first = warps.sum(axis=1), results[:, 0]
        mistakes = {
            "nothing is added. A shuffle only fetches: write `value += cuda.shfl_down_sync(...)`.": warps[:, 0],
            "a round is missing. The gaps are 16, 8, 4, 2 and 1.": warps[:, :16].sum(axis=1),
            "lane 0 only ever adds its own value. It must fetch from higher lanes.": 32 * warps[:, 0],
        }
        causes = [cause for cause, wrong in mistakes.items() if same(first, wrong)]  # one warp could match by chance
        if same(first[::2], sums[::2]):
            causes.append(_FIRST_WARP_ONLY)
        causes.append("each round must add the fetched value to `value`, and shuffle the new `value` next time.")
        for values, result, total in zip(warps, first, sums):
            compare(result, total, {"values": values}, what="lane 0's result", otherwise=causes[0])

    _run_warps(answer, _calling_with_one, {"values": warps.ravel()}, verify, shuffles=5)
    return f"{len(warps)} warps, within budget"


def _check_total(x: NDArray[np.float32], threads: int, after: Case) -> None:
    def total(starts: np.ndarray, step: int) -> float:
        return sum(x[start::step].sum(dtype=np.float64) for start in starts)

    grid = np.arange(threads)
    mistakes = {
        "each thread reads one element and stops. It needs a loop with a step of `cuda.gridsize(1)`.": (
            x[:threads].sum()
        ),
        "`total` is overwritten. Add to it with `+=`.": x[-threads:].sum(),
        "the last elements are left out. The length need not be a multiple of the number of threads.": (
            x[: len(x) // threads * threads].sum()
        ),
        "every thread starts at element 0. Start at `cuda.grid(1)`.": total(0 * grid, threads),
        "every block reads the same elements. Start at `cuda.grid(1)`.": total(grid % THREADS, threads),
    }
    otherwise = (
        "elements are read twice or skipped. The step is the number of threads in the whole grid, `cuda.gridsize(1)`."
    )
    case = {"x": x, "threads in the grid": threads}
    compare(after["sums"].sum(), x.sum(), case, what="the total of `sums`", mistakes=mistakes, otherwise=otherwise)


@exercise(
    "sum_in_strides",
    library=[kernels.grid_stride],
    hints=[
        "Start at this thread's place in the grid, `cuda.grid(1)`, and jump by the number of threads in the grid.",
        "`range(start, len(x), step)` works in a kernel, and needs no guard: it is empty if start is past the end.",
    ],
)
@pictured(partial(pictures.sectors, kind="load"))
def _sum_in_strides(answer: Kernel) -> str:
    launches = (1000, 1), (1, 1), (700, 4), (9001, 3), (20_480, 5)
    for n, blocks in launches:
        x, threads = _numbers(n), blocks * THREADS
        case = {"x": x, "sums": np.zeros(blocks, np.float32)}
        traced = run_kernel(answer, blocks, THREADS, case, partial(_check_total, x, threads), outputs=["sums"])
        unshared = "some threads do the work of others. Share the elements among the whole grid."
        within_budget("reads by the busiest thread", busiest_reader(traced), 2 * ceil_div(n, threads), unshared)
        scattered = "each thread reads a run of its own, so a warp's lanes are far apart."
        within_budget("sectors loaded", traced.global_load_sectors, ceil_div(n, 6), scattered)
    return f"{len(launches)} launches, within budget"


@exercise(
    "scan_across_warp",
    library=[kernels.warp_scan],
    hints=[
        "The gaps are 1, 2, 4, 8 and 16. In each round a lane adds the value of the lane `gap` below it.",
        "A lane with nobody that far below gets its own value back, and must not add it.",
        "Shuffle first, in every lane, into a variable. Only the addition goes under `if cuda.laneid >= gap`.",
    ],
)
@pictured(_at_the_return)
def _scan_across_warp(answer: Answer) -> str:
    warps = _warps()

    def verify(results: NDArray[np.float32]) -> None:
        for warp, (values, result) in enumerate(zip(warps, results)):
            running, unguarded, stale, downward = values.cumsum(), values, values.copy(), values.copy()
            for gap in 1, 2, 4, 8, 16:
                unguarded = unguarded + np.concatenate([unguarded[:gap], unguarded[:-gap]])
                stale[gap:] += values[:-gap]
                downward[gap:] += np.concatenate([downward[gap:], downward[-gap:]])[gap:]
            no_guard = "lanes below `gap` get their own value back from the shuffle, and add it."
            if warp:
                no_guard = _FIRST_WARP_ONLY
            mistakes = {
                no_guard: unguarded,
                "every round shuffles the lane's first value. Shuffle its sum so far.": stale,
                "the values come from higher lanes. Use `cuda.shfl_up_sync`.": downward,
                "each lane's own value is left out.": running - values,
                "the last round, with a gap of 16, is missing.": np.convolve(values, np.ones(16))[:32],
            }
            otherwise = "the wrong lanes add. It should be those with `cuda.laneid >= gap`."
            what = "the lanes' result"
            compare(result, running, {"values": values}, what=what, mistakes=mistakes, otherwise=otherwise)

    _run_warps(answer, _calling_with_one, {"values": warps.ravel()}, verify, shuffles=5)
    return f"{len(warps)} warps, within budget"


@exercise(
    "vote_for_topic",
    library=[kernels.warp_vote, _CHOOSE_LANE],
    hints=[
        "The total weight is the last running sum. Every lane needs it: fetch it from lane 31.",
        "The topic's number is the number of lanes whose running sum does not exceed u times the total.",
        "`cuda.popc(cuda.ballot_sync(ALL_LANES, condition))` counts the lanes in which the condition holds.",
    ],
)
@pictured(_at_the_return)
def _vote_for_topic(answer: Answer) -> str:
    rng = np.random.default_rng(7)
    weights = rng.integers(0, 9, (40, 32))
    u = (rng.integers(1024, size=40) / 1024).astype(np.float32)  # few digits, so that u * total is exact
    weights[:3], u[:4] = 1, [0.3, 0.5, 1023 / 1024, 0]
    weights[3, :2] = 0
    sums = weights.cumsum(axis=1).astype(np.float32)

    def verify(results: NDArray[np.float32]) -> None:
        for running, draw, result in zip(sums, u, results):
            case, target = {"running": running, "u": draw}, draw * running[-1]
            topic = (running <= target).sum()
            mistakes = {
                "a running sum that equals the target does not exceed it. Check `<` against `<=`.": (
                    (running < target).sum()
                ),
                "the target is u times the total, and only lane 31 holds the total.": (running <= draw).sum(),
                "you counted the lanes that exceed the target. Count the others.": 32 - topic,
                "that is one too many. Topics are numbered from 0, so the count is the topic already.": topic + 1,
                "that is the ballot itself. `cuda.popc` counts its bits.": 2.0**topic - 1,
            }
            otherwise = "the topic, from 0 to 31, is the number of running sums that are at most u times lane 31's."
            compare(result[0], topic, case, what="the topic", mistakes=mistakes, otherwise=otherwise)
            disagree = "only some lanes return the topic. A ballot gives all of them the same answer."
            compare(result, np.full(32, topic), case, what="the lanes' result", otherwise=disagree)

    _run_warps(answer, _calling_with_two, {"running": sums.ravel(), "u": u}, verify, shuffles=1)
    return f"{len(u)} draws, within budget"
