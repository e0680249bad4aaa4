"""Checks and hints for lesson 03: a race, a lock, the merge, real threads and drifting topics."""

from collections.abc import Iterator

import numpy as np

from parlab._types import Answer, Counts
from parlab.teaching.cases import attempt, compare, expect, mismatch, same
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.threads.checking import Task, interleavings


@exercise(
    "unlucky_order",
    hints=[
        "A worker writes 1 only if it read 0. When must it read, for the counter still to be 0?",
        "Let every worker read before any of them writes. `list(range(n_workers))` gives each one step.",
    ],
)
def _unlucky_order(answer: Answer) -> str:
    sizes = 2, 3, 1, 5, 33
    for n_workers in sizes:
        case = {"n_workers": n_workers}
        result, _ = attempt(answer, case)
        try:
            order = list(result)
        except TypeError:
            cause = "a missing `return`." if result is None else "the answer is the order, not the counter."
            raise mismatch("the result is not a list.", case, "a list of worker numbers", result, cause) from None
        if not all(isinstance(worker, int | np.integer) and 0 <= worker < n_workers for worker in order):
            wanted = f"one flat list of whole numbers from 0 to {n_workers - 1}"
            raise mismatch("a step names no worker.", case, wanted, order, "counting from 1, or lists inside a list.")
        steps = [order.count(worker) for worker in range(n_workers)]
        cause = "a worker must appear three times: to read, to add and to write."
        compare(steps, [3] * n_workers, case, what="the number of steps for each worker", otherwise=cause)
        cause = "the last worker to write had read the counter after another worker's write."
        compare(_final_count(order), 1, {**case, "order": order}, what="the counter at the end", otherwise=cause)
    return f"{len(sizes)} cases"


def _final_count(order: list[int]) -> int:
    counter, read, steps = 0, {}, dict.fromkeys(order, 0)
    for worker in order:
        steps[worker] += 1
        if steps[worker] == 1:
            read[worker] = counter
        elif steps[worker] == 3:
            counter = read[worker] + 1
    return counter


@exercise(
    "total_with_lock",
    hints=[
        "Make one `Lock()` before you start the threads, so that all of them use the same one.",
        "Only the read, the add and the write need the lock. Call `count(shard)` first, and keep its result.",
        "In `work`: `found = count(shard)`, then `with lock:`, and under that `total[0] += found`.",
    ],
)
def _total_with_lock(answer: Answer) -> str:
    def count(shard: int) -> int:
        if not isinstance(shard, int):
            raise Wrong("`count` takes one shard, and not the whole list: `args=(shard,)`.")
        return 10 * shard

    cases = [1, 2], [7], [3, 1, 2], [5, 9, 4, 8, 6]
    for shards in cases:
        case = {"count": Task(count, "returns 10 times the shard's number"), "shards": shards}
        for outcome in interleavings(answer, case):
            outcome.require_calls([(shard,) for shard in shards], "count")
            outcome.require_overlap(outcome.calls, len(shards))
            outcome.require_no_race()
            cause = "a lost update. The read of the total and the write must both be inside the same `with lock:`."
            mistakes = {
                "returning the list. Return the number in it.": [10 * sum(shards)],
                "reading the total before the threads have been joined, or never adding to it.": 0,
            }
            compare(outcome.result, 10 * sum(shards), case, mistakes=mistakes, otherwise=cause)
    return f"{len(cases)} cases, each in 3 forced orders"


@exercise(
    "merge",
    hints=[
        "Every copy contains the whole of `before`. What did one worker change?",
        "`copy - before` is one worker's change. Apply every worker's change to `before`, in a new array.",
    ],
    library=["parlab.teaching.shared.samplers.merged"],
)
def _merge(answer: Answer) -> str:
    cases = list(_merge_cases())
    for before, copies, recount in cases:
        case = {"before": before, "copies": copies}
        actual, _ = attempt(answer, case)
        if len(copies) > 1 and same(actual, sum(copies)):
            headline = f"your table holds {np.sum(actual):.0f} tokens but the corpus has {before.sum()}."
            cause = (
                f"with {len(copies)} workers that is each token {len(copies)} times. "
                "Did you add the copies instead of their changes?"
            )
            raise mismatch(headline, case, recount, actual, cause)
        average = "averaging the copies, which shrinks each worker's changes. Every move must count in full."
        mistakes = {
            "returning the changes alone. Add them to `before`.": recount - before,
            "subtracting the wrong way round: a change is `copy - before`.": 2 * before - recount,
            "keeping only the last worker's changes. Did `before` change inside your loop?": copies[-1],
            "keeping only the first worker's changes. Is the `return` inside your loop?": copies[0],
            "taking `before` off once. Every copy contains it, so it comes off each one.": sum(copies) - before,
            "adding whole copies to `before`, not their changes.": before + sum(copies),
            average: np.mean(copies, axis=0),
            f"rounding after {average}": sum(copies) // len(copies),
        }
        expect(answer, case, recount, mistakes=mistakes, otherwise="not every worker's changes are applied just once.")
        if not np.array_equal(actual, recount):
            headline = "the counts are nearly right, but rounding has left some that are not whole numbers."
            raise mismatch(headline, case, recount, repr(actual), "a mean or a division. Only add and subtract.")
    return f"{len(cases)} cases"


def _merge_cases() -> Iterator[tuple[Counts, list[Counts], Counts]]:
    """Yield (before, copies, the table recounted from the tokens' new topics)."""
    copies = [np.array(copy) for copy in ([[3, 3], [1, 5]], [[3, 3], [2, 4]], [[4, 2], [0, 6]])]
    yield np.array([[4, 2], [1, 5]]), copies, np.array([[2, 4], [1, 5]])
    rng = np.random.default_rng(3)
    for n_workers in [1, 2, 3, 7, 64] * 3 + [4, 5, 2, 1]:
        shape = tuple(rng.integers(1, 8, 2))
        words, old, new, owner = rng.integers([shape[0], shape[1], shape[1], n_workers], size=(200, 4)).T
        states = [old, new, *(np.where(owner == worker, new, old) for worker in range(n_workers))]
        tables = np.zeros((len(states), *shape), np.int64)
        for table, topics in zip(tables, states):
            np.add.at(table, (words, topics), 1)
        yield tables[0], list(tables[2:]), tables[1]


@exercise(
    "run_on_copies",
    hints=[
        "Make the copies first, one `table.copy()` for each shard. Then make a thread for each (shard, copy) pair.",
        "`Thread(target=work, args=(shard, copy))` makes a thread. Start them all in one loop; join them in another.",
    ],
    library=["parlab.teaching.shared.samplers.on_copies"],
)
def _run_on_copies(answer: Answer) -> str:
    def work(shard: object = None, copy: object = None, *more: object) -> None:
        if more or not isinstance(shard, int) or not isinstance(copy, np.ndarray):
            raise Wrong("`work` takes one shard and then one copy of the table: `args=(shard, copy)`.")
        copy += shard

    cases = [10, 20], [7], [3, 1, 2], [5, 9, 4, 8, 6]  # a default ThreadPoolExecutor has five threads on one core
    table = np.array([[1, 2], [3, 4]])
    for shards in cases:
        case = {"work": Task(work, "adds the shard's number to every count"), "shards": shards, "table": table}
        for outcome in interleavings(answer, case):
            outcome.require_calls([(shard,) for shard in shards], "work")
            outcome.require_overlap(outcome.calls, len(shards))
            cause = "handing the workers `table` itself, or a view of it. Each needs a `table.copy()`."
            compare(outcome.arguments["table"], table, case, what="`table` after the call", otherwise=cause)
            copies = [table + shard for shard in shards]
            mistakes = {
                "the workers share one copy, as in `[table.copy()] * n`.": [table + sum(shards)] * len(shards),
                "returning other copies than the ones the workers changed.": [table] * len(shards),
                "the copies are in the order in which the workers finished, not that of the shards.": copies[::-1],
            }
            cause = "`copies[p]` must be the copy that worker p changed, by one call of `work`."
            if isinstance(outcome.result, list) and outcome.result and outcome.result[0] is None:
                cause = "`work` returns nothing: it changes its copy in place. Return the copies."
            compare(outcome.result, copies, case, mistakes=mistakes, otherwise=cause)
    return f"{len(cases)} cases, each in 3 forced orders"


@exercise(
    "closest_topics",
    hints=[
        "Topics are columns. `np.linalg.norm(ours, axis=0)` gives the length of each; divide by it.",
        "With both tables scaled, `ours.T @ theirs` has a row for each of our topics. Take each row's `argmax`.",
    ],
)
def _closest_topics(answer: Answer) -> str:
    rng = np.random.default_rng(4)
    pairs = [(np.array([[9, 0, 0], [0, 5, 1], [1, 0, 7]]), np.array([[0, 8, 0], [1, 0, 6], [6, 1, 0]]))]
    for n_words, n_topics in [(7, 3), (4, 1), (5, 5), (33, 8), (12, 2), (3, 6)] * 2:
        counts = 1 + rng.random((2, n_words, n_topics)) ** 3 * 100 * rng.integers(1, 30, (2, 1, n_topics))
        pairs.append((counts[0].astype(np.int64), counts[1].astype(np.int64)))
    unscaled = "not dividing the columns by their lengths (`np.linalg.norm`)"
    for ours, theirs in pairs:
        cosine = (ours / np.linalg.norm(ours, axis=0)).T @ (theirs / np.linalg.norm(theirs, axis=0))
        mistakes = {
            "finding our closest topic for each of theirs. Is `argmax` on the right axis?": cosine.argmax(axis=0),
            f"{unscaled}, so that big topics win.": (ours.T @ theirs).argmax(axis=1),
            f"{unscaled}, but by their sums.": (ours.T @ (theirs / theirs.sum(axis=0))).argmax(axis=1),
            "taking the smallest similarity, not the largest.": cosine.argmin(axis=1),
        }
        cause = "scaling or comparing rows (words) instead of columns (topics)."
        expect(answer, {"ours": ours, "theirs": theirs}, cosine.argmax(axis=1), mistakes=mistakes, otherwise=cause)
    return f"{len(pairs)} cases"
