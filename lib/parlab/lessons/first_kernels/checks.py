"""Checks and hints for lesson 05, First kernels."""

from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from parlab._types import Answer, Kernel
from parlab.lessons.first_kernels import kernels
from parlab.simt import ceil_div
from parlab.teaching import pictures
from parlab.teaching.cases import mismatch
from parlab.teaching.checker import exercise
from parlab.teaching.checking.work_shares import busiest_reader, one_each
from parlab.teaching.kernels import Budget, Trial, pictured, try_kernel

_NO_LOOP = Budget(
    "reads of global memory by the busiest thread",
    busiest_reader,
    6,  # well above what one element needs, and far below a loop over the data
    "a loop over the data. The launch is the loop: give each thread one element.",
)
_UNWRITTEN = "Does `i` count across blocks, and reach the last element?"


@exercise(
    "smooth_counts",
    hints=[
        "Start with `i = cuda.grid(1)`. Which values of `i` have an element to work on?",
        "Put the assignment to `out[i]` under an `if` that compares `i` with `counts.size`.",
    ],
)
@pictured()
def _smooth_counts(answer: Kernel) -> str:
    # The first beta is above 1, so that adding it to the integer `counts` in place shows.
    launches = [(4, 4, 1.5), (5, 4, 0.25), (1, 32, 0.5), (100, 32, 0.01), (256, 64, 0.25), (1000, 256, 0.01)]
    rng = np.random.default_rng(5)
    for n, threads, beta in launches:
        counts = rng.integers(1, 10, n, np.int32)
        trial = Trial(
            ceil_div(n, threads),
            threads,
            {"counts": counts, "beta": beta, "out": np.full(n, np.nan, np.float32)},
            "out",
            counts + beta,
            hazards={"out-of-bounds": "a spare thread beyond the end of the data. Test `i < counts.size`."},
            mistakes={"leaving out `beta`.": counts},
            unwritten=_UNWRITTEN,
            otherwise="`out[i]` should depend on `counts[i]` and `beta` alone.",
            budgets=[_NO_LOOP, one_each("element", n)],
        )
        try_kernel(answer, trial)
    return f"{len(launches)} launches"


@exercise(
    "normalise_by_rows",
    hints=[
        "In memory, `out[w, k + 1]` comes straight after `out[w, k]`. So as `i` goes up by one, `k` should too.",
        "Element number `i` in memory is at `i = w * K + k`. Undo that with `//` and `%`.",
    ],
)
@pictured(partial(pictures.sectors, kind="store"))
def _normalise_by_rows(answer: Kernel) -> str:
    rng, launches = np.random.default_rng(5), [(3, 2, 32), (1, 1, 32), (64, 16, 128), (37, 5, 64), (9, 70, 96)]
    outside = "`w` must stay below V, and `k`, which also indexes `topic_total`, below K. Is there a guard on `i`?"
    for words, topics, threads in launches:
        table = rng.integers(1, 10, (words, topics), np.int32)
        totals = table.sum(axis=0, dtype=np.int32)
        coalesced = Budget(
            f"for a {words} × {topics} table its stores touch too many sectors",
            lambda traced: traced.global_store_sectors,
            ceil_div(table.size, 8),
            "neighbouring threads take different rows. They should take neighbouring columns of one row.",
        )
        trial = Trial(
            ceil_div(table.size, threads),
            threads,
            {"word_topic": table, "topic_total": totals, "out": np.full(table.shape, np.nan, np.float32)},
            "out",
            table / totals,
            hazards={"out-of-bounds": outside},
            mistakes={"`//` rounds down. Divide the counts with `/`.": table // totals},
            unwritten=f"{_UNWRITTEN} Does each `i` get a `w` and a `k` of its own, for any K?",
            otherwise="each count should be divided by the total of its own column, `topic_total[k]`.",
            budgets=[_NO_LOOP, coalesced, one_each("element", table.size)],
        )
        try_kernel(answer, trial)
    return f"{len(launches)} launches"


def _histogram(n: int, n_topics: int, threads: int, *budgets: Budget) -> Trial:
    topics = np.random.default_rng(5).integers(n_topics, size=n, dtype=np.int32)
    count, blocks = partial(np.bincount, minlength=n_topics), ceil_div(n, threads)
    expected, first, few = count(topics), count(topics[:threads]), count(topics[:n_topics])
    last = topics[(blocks - 1) * threads :]
    unmerged = count(last[last >= len(last)])  # the last block's counts that belong to its spare threads
    return Trial(
        blocks,
        threads,
        {"topics": topics, "totals": np.zeros(n_topics, np.int32)},
        "totals",
        expected,
        hazards={
            "out-of-bounds": "the counts have one element for each topic, and `topics` has one for each token. "
            "Index the counts with a topic, and keep spare threads out with an `if`.",
            "race": "a count that other threads use is changed without an atomic, or there is a missing barrier.",
        },
        mistakes={
            "nothing is added to `totals`.": 0 * expected,
            "the guard stops at the number of topics. Compare `i` with `topics.size`.": few,
            "only the first block's counts arrive. Is there an `i` where `cuda.threadIdx.x` belongs?": first,
            "every thread adds all of its block's counts. Let one thread add each count.": threads * expected,
            "adding the topic's number, not 1.": expected * np.arange(n_topics),
            "every block counts the first block's tokens. Use `cuda.grid(1)`.": blocks * first,
            "the last block's spare threads skip the merge, but they have counts to add too.": expected - unmerged,
        },
        otherwise="each token must add 1 to the total of its topic, exactly once.",
        budgets=[_NO_LOOP, one_each("token", n, by=["load"]), *budgets],
    )


@exercise(
    "count_safely",
    library=[kernels.count_atomic, kernels.count_shared],
    hints=[
        "Keep the index and the guard of `count_racing`. Only the `+=` has to change.",
        "`cuda.atomic.add` takes the array and the index separately. The index is the token's topic, `topics[i]`.",
    ],
)
@pictured()
def _count_safely(answer: Kernel) -> str:
    launches = [(8, 3, 8), (16, 3, 8), (1, 4, 32), (100, 1, 32), (1000, 50, 256)]
    for n, n_topics, threads in launches:
        try_kernel(answer, _histogram(n, n_topics, threads))
    return f"{len(launches)} launches"


@exercise(
    "count_in_blocks",
    library=[kernels.count_shared],
    hints=[
        "Three steps, with `cuda.syncthreads()` between them: clear `ours`, count into it, add it to `totals`.",
        "In the first and last steps, thread `t` looks after `ours[t]`, if `t < N_TOPICS`.",
        "Both additions need `cuda.atomic.add`: threads share `ours`, and blocks share `totals`. "
        "Keep the barriers outside every `if`.",
    ],
)
@pictured()
def _count_in_blocks(answer: Kernel) -> str:
    launches = [(32, 32, 32), (256, 32, 256), (1029, 32, 256), (1, 32, 64), (389, 32, 128)]
    for n, n_topics, threads in launches:
        once_a_block = Budget(
            "it makes too many atomic additions to global memory",
            lambda traced: traced.global_atomics,
            n_topics * ceil_div(n, threads),
            "tokens are still added straight to `totals`. Count them in `ours`, and add each of its counts once.",
        )
        try_kernel(answer, _histogram(n, n_topics, threads, once_a_block))
    return f"{len(launches)} launches"


@dataclass
class _PretendDevice:
    """A queue of work with a clock of its own, so that the check never depends on real time."""

    kernel: float
    compiling: float
    now: float = 100.0
    busy_until: float = 0.0
    readings: int = 0
    timed_launches: int = 0  # those made after the first reading of the clock

    def launch(self) -> None:
        self.timed_launches += self.readings > 0
        self.now, self.compiling = self.now + self.compiling, 0.0
        self.busy_until = max(self.busy_until, self.now) + self.kernel

    def wait(self) -> None:
        self.now = max(self.now, self.busy_until)

    def clock(self) -> float:
        self.readings += 1
        return self.now


def _timing_mistake(result: object, device: _PretendDevice, compiling: float) -> str:
    """Return the likely cause of a wrong time, or "" for the right one."""
    if not isinstance(result, Real):
        return "it should return one number. Is a `return` missing?"
    if device.readings < 2:
        return "it must read the `clock()` that it was given, before and after."
    seconds = float(result)
    if np.isclose(seconds, device.kernel):
        return ""
    if not device.timed_launches:
        return "nothing is launched after the clock starts. Call `launch()`, with its brackets."
    if np.isclose(seconds, device.timed_launches * device.kernel):
        return f"that is the time of {device.timed_launches} launches. Divide by their number."
    if seconds < 0:
        return "the subtraction is the wrong way round."
    if seconds < device.kernel:
        return "the clock stopped before the kernel had finished. Wait for it."
    if np.isclose(seconds, [compiling, compiling + device.kernel]).any():
        return "the time includes compiling. Launch once before you start the clock."
    return "the time includes other work, such as the first launch. Wait before you start the clock too."


@exercise(
    "time_a_kernel",
    hints=[
        "Launch once before you read the clock at all, to get the compiling out of the way.",
        "The device must be idle at both readings of the clock. That takes two calls of `wait()`.",
    ],
)
def _time_a_kernel(answer: Answer) -> str:
    devices = [(2.0, 50.0, 0.0), (0.003, 0.7, 0.0), (0.25, 1.5, 9.0)]
    for kernel, compiling, backlog in devices:
        device = _PretendDevice(kernel, compiling, busy_until=100.0 + backlog)
        seconds = answer(device.launch, device.wait, device.clock)
        if cause := _timing_mistake(seconds, device, compiling):
            case = {"kernel_seconds": kernel, "compiling_seconds": compiling, "seconds_already_queued": backlog}
            raise mismatch("that is not the time of one run of the kernel.", case, kernel, seconds, cause)
    return f"{len(devices)} pretend devices"
