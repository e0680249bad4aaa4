"""Checks and hints for lesson 05, First kernels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from parlab._types import Answer, Kernel
from parlab.lessons.first_kernels import kernels
from parlab.simt import Trace
from parlab.teaching import pictures
from parlab.teaching.cases import Case, compare, mismatch
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.kernels import pictured, run_kernel, within_budget

_MOST_READS = 6  # well above what one element needs, and far below a loop over the data
_NOTHING_WRITTEN = (
    "nothing was stored in `out`. Write `out[i] = ...`: a plain `out = ...` changes only a variable, "
    "and `+=` adds to whatever was there before."
)
_UNWRITTEN = "some elements of `out` were never written. Does `i` count across blocks, and reach the last element?"


def _verify(case: Case, name: str, expected: Any, mistakes: dict[str, Any], otherwise: str, after: Case) -> None:
    for other, value in case.items():
        if other != name:
            cause = f"writing to an input. Only `{name}` should change."
            compare(after[other], value, case, what=f"`{other}` after the launch", otherwise=cause, rtol=0)
    unwritten = np.isnan(after[name])
    cause = _NOTHING_WRITTEN if unwritten.all() else _UNWRITTEN if unwritten.any() else otherwise
    compare(after[name], expected, case, what=f"`{name}`", mistakes=mistakes, otherwise=cause, rtol=1e-5)


def _launch(
    kernel: Kernel, n: int, threads: int, case: Case, verify: Callable[[Case], None], outside: str, **causes: str
) -> Trace:
    """Launch enough blocks for `n` elements, and refuse an answer that leaves the work to a few threads.

    `outside` is the likely cause of an index that is out of bounds, and `causes` are those of other hazards.
    """
    traced = run_kernel(kernel, -(-n // threads), threads, case, verify, causes={"out-of-bounds": outside, **causes})
    reads = np.concatenate([step.threads for step in traced.steps if (step.space, step.kind) == ("global", "load")])
    if (most := np.bincount(reads).max()) > _MOST_READS:
        raise Wrong(
            f"the result is right, but one thread reads global memory {most:,} times.\n"
            "  Likely cause: a loop over the data. The launch is the loop: give each thread one element."
        )
    return traced


@exercise(
    "smooth_counts",
    hints=[
        "Start with `i = cuda.grid(1)`. Which values of `i` have an element to work on?",
        "Put the assignment to `out[i]` under an `if` that compares `i` with `counts.size`.",
    ],
)
@pictured()
def _smooth_counts(answer: Any) -> str:
    rng, launches = np.random.default_rng(5), [(4, 4), (5, 4), (1, 32), (100, 32), (256, 64), (1000, 256)]
    for n, threads in launches:
        counts, beta = rng.integers(1, 10, n, np.int32), float(rng.choice([0.5, 0.25, 0.01]))
        case = {"counts": counts, "beta": beta, "out": np.full(n, np.nan, np.float32)}
        mistakes = {"leaving out `beta`.": counts}
        otherwise = "`out[i]` should depend on `counts[i]` and `beta` alone."
        verify = partial(_verify, case, "out", counts + beta, mistakes, otherwise)
        _launch(answer, n, threads, case, verify, "a spare thread beyond the end of the data. Test `i < counts.size`.")
    return f"{len(launches)} launches"


@exercise(
    "normalise_by_rows",
    hints=[
        "In memory, `out[w, k + 1]` comes straight after `out[w, k]`. So as `i` goes up by one, `k` should too.",
        "Element number `i` in memory is at `i = w * K + k`. Undo that with `//` and `%`.",
    ],
)
@pictured(partial(pictures.sectors, kind="store"))
def _normalise_by_rows(answer: Any) -> str:
    rng, launches = np.random.default_rng(5), [(3, 2, 32), (1, 1, 32), (64, 16, 128), (37, 5, 64), (9, 70, 96)]
    for words, topics, threads in launches:
        table = rng.integers(1, 10, (words, topics), np.int32)
        totals, out = table.sum(axis=0, dtype=np.int32), np.full(table.shape, np.nan, np.float32)
        case = {"word_topic": table, "topic_total": totals, "out": out}
        mistakes = {"`//` rounds down. Divide the counts with `/`.": table // totals}
        otherwise = "each count should be divided by the total of its own column, `topic_total[k]`."
        verify = partial(_verify, case, "out", table / totals, mistakes, otherwise)
        outside = "`w` must stay below V, and `k`, which also indexes `topic_total`, below K. Is there a guard on `i`?"
        traced = _launch(answer, table.size, threads, case, verify, outside)
        cause = "neighbouring threads take different rows. They should take neighbouring columns of one row."
        what = f"for a {words} × {topics} table its stores touch too many sectors"
        within_budget(what, traced.global_store_sectors, -(-table.size // 8), cause)
    return f"{len(launches)} launches"


def _histograms(answer: Any, launches: list[tuple[int, int, int]]) -> Iterator[tuple[int, Trace]]:
    rng = np.random.default_rng(5)
    for n, n_topics, threads in launches:
        topics = rng.integers(n_topics, size=n, dtype=np.int32)
        case = {"topics": topics, "totals": np.zeros(n_topics, np.int32)}
        expected, blocks = np.bincount(topics, minlength=n_topics), -(-n // threads)
        first = np.bincount(topics[:threads], minlength=n_topics)
        mistakes = {
            "nothing is added to `totals`.": 0 * expected,
            "the guard stops at the number of topics. Compare `i` with `topics.size`.": np.bincount(
                topics[:n_topics], minlength=n_topics
            ),
            "only the first block's counts arrive. Is there an `i` where `cuda.threadIdx.x` belongs?": first,
            "every thread adds all of its block's counts. Let one thread add each count.": threads * expected,
            "adding the topic's number, not 1.": expected * np.arange(n_topics),
            "every block counts the first block's tokens. Use `cuda.grid(1)`.": blocks * first,
        }
        otherwise = "each token must add 1 to the total of its topic, exactly once."
        verify = partial(_verify, case, "totals", expected, mistakes, otherwise)
        outside = (
            "the counts have one element for each topic, and `topics` has one for each token. "
            "Index the counts with a topic, and keep spare threads out with an `if`."
        )
        race = "a count that other threads use is changed without an atomic, or there is a missing barrier."
        yield blocks, _launch(answer, n, threads, case, verify, outside, race=race)


@exercise(
    "count_safely",
    library=[kernels.count_atomic, kernels.count_shared],
    hints=[
        "Keep the index and the guard of `count_racing`. Only the `+=` has to change.",
        "`cuda.atomic.add` takes the array and the index separately. The index is the token's topic, `topics[i]`.",
    ],
)
@pictured()
def _count_safely(answer: Any) -> str:
    launches = [(8, 3, 8), (16, 3, 8), (1, 4, 32), (100, 1, 32), (1000, 50, 256)]
    return f"{len(list(_histograms(answer, launches)))} launches"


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
def _count_in_blocks(answer: Any) -> str:
    launches = [(32, 32, 32), (256, 32, 256), (1, 32, 64), (1000, 32, 256), (389, 32, 128)]
    for blocks, traced in _histograms(answer, launches):
        cause = "tokens are still added straight to `totals`. Count them in `ours`, and add each of its counts once."
        within_budget("it makes too many atomic additions to global memory", traced.global_atomics, 32 * blocks, cause)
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
        if not isinstance(seconds, Real):
            cause = "it should return one number. Is a `return` missing?"
        elif device.readings < 2:
            cause = "it must read the `clock()` that it was given, before and after."
        elif np.isclose(float(seconds), kernel):
            continue
        elif not device.timed_launches:
            cause = "nothing is launched after the clock starts. Call `launch()`, with its brackets."
        elif device.timed_launches > 1 and np.isclose(float(seconds), device.timed_launches * kernel):
            cause = f"that is the time of {device.timed_launches} launches. Divide by their number."
        elif float(seconds) < 0:
            cause = "the subtraction is the wrong way round."
        elif float(seconds) < kernel:
            cause = "the clock stopped before the kernel had finished. Wait for it."
        elif np.isclose(float(seconds), [compiling, compiling + kernel]).any():
            cause = "the time includes compiling. Launch once before you start the clock."
        else:
            cause = "the time includes other work, such as the first launch. Wait before you start the clock too."
        case = {"kernel_seconds": kernel, "compiling_seconds": compiling, "seconds_already_queued": backlog}
        raise mismatch("that is not the time of one run of the kernel.", case, kernel, seconds, cause)
    return f"{len(devices)} pretend devices"
