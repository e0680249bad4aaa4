"""Checks and hints for lesson 04a: prange, pools, random streams, false sharing and a control experiment."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, count
from types import FunctionType, SimpleNamespace

import numba
import numpy as np

from parlab._types import Answer
from parlab.lessons.threads_in_practice import programs
from parlab.teaching.cases import Case, attempt, compare, describe, expect, mismatch
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.checking.reach import plain
from parlab.teaching.guard import as_written
from parlab.teaching.threads.checking import Outcome, Task, interleavings
from parlab.teaching.threads.races import RaceDetector, Stamp

_LINE_BYTES = 64
_MOST_TOKENS = 1500
_THREADS = 7  # that take a `prange`'s iterations in turn, in the search for a race


@exercise(
    "score_in_parallel",
    hints=[
        "Copy the body of `score`, and make the loop over the tokens a `prange`. What do the iterations now share?",
        "All the threads would write to one `weights`. Add the products into a number made inside the loop instead.",
        "Keep `total += ...` on a plain number. Numba sees that as a reduction, and gives each thread its own total.",
    ],
)
def _score_in_parallel(answer: Answer) -> str:
    if not getattr(as_written(answer), "targetoptions", {}).get("parallel"):
        raise Wrong("it is not compiled with `@njit(parallel=True)`, and without that `prange` is just `range`.")
    rng, sizes = np.random.default_rng(4), [(3, 2), (1, 1), (37, 5), (_MOST_TOKENS, 3)]
    for n_tokens, n_topics in sizes:
        docs, words = rng.integers(3, size=n_tokens, dtype=np.int32), rng.integers(4, size=n_tokens, dtype=np.int32)
        docs.flags.writeable = words.flags.writeable = False
        mixes, topics = rng.uniform(0.1, 1, (3, n_topics)), rng.uniform(0.1, 1, (4, n_topics))
        case = {"doc_ids": docs, "word_ids": words, "mixes": mixes, "topics": topics}
        weights = mixes[docs] * topics[words]
        expected = np.log(weights.sum(axis=1)).sum()
        mistakes = {
            "a token's sum does not start again from 0.": np.log(weights.sum(axis=1).cumsum()).sum(),
            "the logarithm belongs outside the sum over the topics.": np.log(weights).sum(),
            "the logarithm is missing.": weights.sum(),
        }
        expect(answer, case, expected, mistakes=mistakes)
        if _parallel_loops(answer, case) > 2:
            raise Wrong("threads are set going for every token, which is slow. Make the outer loop the `prange`.")
        expect(as_written(answer), case, expected, otherwise="a variable is carried from one iteration to the next.")
    return f"{len(sizes)} cases, with no race between iterations"


def _parallel_loops(answer: Answer, case: Case) -> int:
    """Run the answer as plain Python, dealing out the iterations of each outermost `prange`. Count those loops."""
    loops = depth = thread = most_iterations = 0

    def watched_range(*bounds: int) -> Iterator[int]:
        nonlocal loops, depth, thread, most_iterations
        if depth:  # Numba runs an inner prange on one thread
            yield from range(*bounds)
            return
        loops, depth, detector = loops + 1, 1, RaceDetector()
        detector.watch_frame(sys._getframe(1))
        for turn, i in enumerate(range(*bounds)):
            thread, most_iterations = turn % _THREADS, max(most_iterations, turn + 1)
            yield i
            detector.blame(Stamp(thread, Counter([thread])))
        depth = thread = 0
        if detector.race:
            cause = "an array from outside the loop, used as scratch space or as a total. Use a plain number."
            headline = detector.race.partition(":")[0]
            raise Wrong(f"{headline}: several iterations of the `prange` write to it.\n  Likely cause: {cause}")

    function = plain(answer)
    ours = {"prange": watched_range, "get_thread_id": lambda: thread, "get_num_threads": lambda: _THREADS}
    stand_ins: dict[int, object] = {id(getattr(numba, name)): stand_in for name, stand_in in ours.items()}
    stand_ins[id(numba)] = SimpleNamespace(**vars(numba) | ours)
    scope = {name: stand_ins.get(id(value), value) for name, value in function.__globals__.items()}
    attempt(FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__), case)
    if not loops:
        raise Wrong(f"no `prange` loop ran, so one thread does all the work.\n  Case:     {describe(case)}")
    if most_iterations < 2 and len(case["doc_ids"]) == _MOST_TOKENS:
        raise Wrong("its `prange` has a single iteration, so one thread does all the work.")
    return loops


@exercise(
    "map_on_pool",
    hints=[
        "`np.array_split(items, workers)` cuts an array into nearly equal chunks, whatever its length.",
        "Inside `with ThreadPoolExecutor(workers) as pool:`, `pool.map(function, chunks)` gives the results in order.",
    ],
    library=[programs.pool_map],
)
def _map_on_pool(answer: Answer) -> str:
    def as_list(chunk: np.ndarray) -> list[int]:
        if np.ndim(chunk) != 1:
            raise Wrong("`function` takes a chunk of the items. A task for each single item costs more than it saves.")
        return [int(item) for item in chunk]

    sizes = (6, 2), (1, 1), (11, 3), (2, 4), (67, 7)
    for size, workers in sizes:
        case = {"function": Task(as_list, "turns a chunk into a list"), "items": np.arange(size), "workers": workers}
        for outcome in interleavings(answer, case):
            chunks = sorted(as_list(call.arguments[0]) for call in outcome.calls)
            if (handled := sorted(sum(chunks, []))) != list(range(size)):
                cause = "`len(items) // workers` leaves a remainder. Every item must be in exactly one chunk."
                if len(chunks) > 1 and chunks[0] and chunks[0] == chunks[-1]:
                    cause = "a task reads a loop's variable after the loop has moved on. Pass the chunk to `submit`."
                elif len(set(handled)) < len(handled):
                    cause = "chunks that overlap. Each must start where the one before it stops."
                raise mismatch("the chunks do not hold the items.", case, range(size), handled, cause)
            lengths = sorted(map(len, chunks), reverse=True)
            if lengths != (even := [(size + p) // workers for p in reversed(range(workers))]):
                headline = f"there must be {workers} chunks, and the largest chunk only 1 longer than the smallest."
                cause = "one length for all the chunks. `np.array_split` spreads the remainder over them."
                raise mismatch(headline, case, f"chunks of {even} items", f"chunks of {lengths} items", cause)
            outcome.require_overlap(outcome.calls, workers)
            if not isinstance(outcome.result, list) or not all(isinstance(part, list) for part in outcome.result):
                cause = "returning futures, or `pool.map`'s iterator. Use `future.result()`, or `list(...)`."
                raise outcome.wrong(f"it must return a list of the chunks' results.\n  Likely cause: {cause}")
            cause = "collecting the results as they finish, or dealing out the items. Keep the order of `items`."
            compare(sum(outcome.result, []), range(size), case, what="the order of the results", otherwise=cause)
    return f"{len(sizes)} cases, each in 3 forced orders"


@exercise(
    "monte_carlo",
    hints=[
        "`np.random.default_rng(seed).spawn(workers)` is a list of independent generators. Make it before any thread.",
        "The shares must add up to `trials`. `(trials + p) // workers`, for each worker p, does that.",
        "`pool.map(simulate, generators, shares)` takes one item from each list for each call. Add up its results.",
    ],
    library=[programs.spawned_sum],
    seconds=60,  # an answer may cut the trials into many more tasks than workers
)
def _monte_carlo(answer: Answer) -> str:
    sizes = (10, 2), (7, 1), (100, 3), (2, 5)
    for trials, workers in sizes:
        runs, other = list(_first_draws(answer, trials, workers, 1)), next(_first_draws(answer, trials, workers, 2))
        if any(run != runs[0] for run in runs):
            cause = "a generator with no seed, or one that the threads seed or spawn from as they come."
            raise Wrong(f"the same seed gave different random numbers in a second run.\n  Likely cause: {cause}")
        if {draw for draw, _ in runs[0]} & {draw for draw, _ in other}:
            cause = (
                "ignoring `seed`, or `seed + p`, which gives one run's worker 1 the next run's worker 0. Use `spawn`."
            )
            raise Wrong(f"runs with seeds 1 and 2 share a stream of random numbers.\n  Likely cause: {cause}")
    _require_fair_shares(answer)
    return f"{len(sizes)} cases, each with 2 seeds and in 3 forced orders"


def _require_fair_shares(answer: Answer, workers: int = 3) -> None:
    """An answer that cuts the trials into blocks of one size needs many trials before every worker has some."""
    for trials in 100, 3000, 90_000, 2_700_000:
        largest = max(share for _, share in next(_first_draws(answer, trials, workers, seed=0)))
        if largest < 1.4 * trials / workers:
            return
    raise Wrong(f"one of {workers} workers makes {largest:,} of {trials:,} trials, and the others wait. Share them.")


def _first_draws(answer: Answer, trials: int, workers: int, seed: int) -> Iterator[list[tuple[float, int]]]:
    """Check one case, and yield each order's (first random number, share) for every call."""
    draws: list[tuple[float, int]] = []

    def simulate(rng: object, n: object) -> int:
        if not isinstance(rng, np.random.Generator):
            raise Wrong("`simulate` takes a generator and then a number of trials. `default_rng` makes a generator.")
        if not isinstance(n, int | np.integer) or n < 0:
            raise Wrong(f"a worker's share of the trials must be a whole number, not {n!r}. Divide with `//`.")
        draws.append((rng.random(), int(n)))
        return 3 * int(n)

    case = {"simulate": Task(simulate, "scores 3 for each trial"), "trials": trials, "workers": workers, "seed": seed}
    for outcome in interleavings(answer, case):
        cause = "each worker must get only its share, and `trials // workers` alone loses the remainder."
        compare(sum(share for _, share in draws), trials, case, what="the number of trials made", otherwise=cause)
        outcome.require_overlap(outcome.calls, min(workers, trials))
        for first, second in combinations(outcome.calls, 2):
            shared = first.arguments[0].bit_generator is second.arguments[0].bit_generator
            if shared and first.start.thread != second.start.thread:
                raise outcome.wrong("two threads draw from one generator. Give each its own, with `spawn`.")
        if len({draw for draw, _ in draws}) < len(draws):
            cause = "the same seed for every worker, or copies of one generator. Use `spawn`."
            raise outcome.wrong(f"two workers drew the same random numbers.\n  Likely cause: {cause}")
        outcome.require_no_race()
        compare(outcome.result, 3 * trials, case, otherwise="it must be the sum of what the calls returned.")
        yield sorted(draws)
        draws.clear()


@exercise(
    "tally_apart",
    hints=[
        "A count of type int64 has 8 bytes, so 8 unused columns put 64 bytes between two workers' counts.",
        "Make a table of `len(shards)` rows and `n_topics + 8` columns. Worker p gets `table[p, :n_topics]`.",
        "`pool.map(tally, shards, table[:, :n_topics])` hands out the rows. Sum them after the pool has finished.",
    ],
)
def _tally_apart(answer: Answer) -> str:
    def tally(shard: np.ndarray, counts: object) -> None:
        if not (isinstance(counts, np.ndarray) and counts.ndim == np.ndim(shard) == 1):
            raise Wrong("`tally` takes one shard and then one row of counts.")
        np.add.at(counts, shard, 1)

    rng, sizes = np.random.default_rng(4), [(2, 2), (1, 3), (3, 1), (5, 8), (4, 11)]
    for workers, n_topics in sizes:
        shards = [rng.integers(n_topics, size=3 + p) for p in range(workers)]
        case = {"tally": Task(tally, "counts a shard's topics"), "shards": shards, "n_topics": n_topics}
        for outcome in interleavings(answer, case):
            if len(outcome.calls) != workers:
                raise outcome.wrong(f"`tally` was called {len(outcome.calls)} times for {workers} shards.")
            outcome.require_overlap(outcome.calls, workers)
            _require_gaps(outcome, [call.arguments[1][:n_topics] for call in outcome.calls])
            cause = "summing before the workers finish, along the wrong axis, or over a table from `np.empty`."
            compare(outcome.result, np.bincount(np.concatenate(shards), minlength=n_topics), case, otherwise=cause)
    return f"{len(sizes)} cases, each in 3 forced orders"


def _require_gaps(outcome: Outcome, rows: list[np.ndarray]) -> None:
    for first, second in combinations(sorted(rows, key=np.lib.array_utils.byte_bounds), 2):
        if np.shares_memory(first, second):
            raise outcome.wrong("two threads add to the same counts, so updates can be lost. Give each its own row.")
        if first.base is None or first.base is not second.base:
            raise outcome.wrong("the counts must be rows of one table. Separate small arrays may lie side by side.")
        gap = np.lib.array_utils.byte_bounds(second)[0] - np.lib.array_utils.byte_bounds(first)[1]
        if gap < _LINE_BYTES:
            where = f"are {gap} bytes apart" if gap >= 0 else "are interleaved"
            raise outcome.wrong(f"two workers' counts {where}, so they can share a cache line. Leave 64 unused bytes.")


@exercise(
    "run_together",
    hints=[
        "Each thread calls `state = prepare()`, then waits for the others, and then calls `run(state)`.",
        "One `Barrier(workers)`, made before the threads, does the waiting. A pool needs all of its `workers` threads.",
    ],
    library=[programs.together],
)
def _run_together(answer: Answer) -> str:
    sizes, serial_numbers = (2, 1, 3, 7), count()
    prepare = Task(lambda: next(serial_numbers), "makes a new state")
    run = Task(lambda state: f"result of {state}", "uses a state")
    for workers in sizes:
        for outcome in interleavings(answer, {"prepare": prepare, "run": run, "workers": workers}):
            prepared, runs = ([call for call in outcome.calls if call.task is task] for task in (prepare, run))
            if len(runs) != workers:
                raise outcome.wrong(f"`run` was called {len(runs)} times for {workers} workers.")
            states = {state for call in runs for state in call.arguments if isinstance(state, int)}
            if len(states) != workers or len(prepared) != workers:
                raise outcome.wrong("the runs of a control must share nothing: each needs its own `prepare()`.")
            outcome.require_overlap(runs, workers)
            if not all(early.precedes(late) for early in prepared for late in runs):
                cause = "no barrier between `prepare` and `run`, or one that not all the workers share."
                raise outcome.wrong(f"one worker can run while another is still preparing.\n  Likely cause: {cause}")
            results = sorted(map(str, outcome.result)) if isinstance(outcome.result, list | tuple) else None
            if results != sorted(f"result of {state}" for state in states):
                raise outcome.wrong(f"it must return a list of what each `run` returned, not {outcome.result!r:.80}.")
    return f"{len(sizes)} cases, each in 3 forced orders"
