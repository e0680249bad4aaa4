"""Checks and hints for lesson 13, Map-reduce with GPUs."""

from functools import partial
from numbers import Real

import numpy as np

from parlab._types import Answer, Kernel
from parlab.teaching.cases import Case, attempt, compare, expect, mismatch
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.kernels import pictured, run_kernel, within_budget


@exercise(
    "combine_results",
    hints=[
        "The tables just add. For the score, think of one task with 1 token and another with 1,000.",
        "Every token is shared out in full, so `word_topic.sum()` is the number of tokens behind a result.",
        "Turn each mean back into a total, add the totals, and divide by the tokens of both.",
    ],
)
def _combine_results(answer: Answer) -> str:
    rng = np.random.default_rng(13)
    pairs = [((np.array([[0.5, 0.5], [0, 0]]), -2.0), (np.array([[1, 0], [0.5, 1.5]]), -6.0))]
    for shape in (1, 1), (3, 2), (2, 5), (7, 7), (33, 4):
        tables = [rng.dirichlet(np.ones(shape).ravel()).reshape(shape) * n for n in rng.permutation(90)[:2] + 1]
        pairs.append(((tables[0], -9 * rng.random()), (tables[1], -9 * rng.random())))
    for a, b in pairs:
        case = {"a": a, "b": b}
        result, after = attempt(answer, case)
        if not isinstance(result, tuple | list) or len(result) != 2:
            cause = "the result goes into the next call, so it must be a pair like the arguments."
            raise mismatch("this is not a pair.", case, "(word_topic, score)", result, cause)
        table, total = a[0] + b[0], a[0].sum() * a[1] + b[0].sum() * b[1]
        mistakes = {
            "the tables are counts, so add them. Don't average.": table / 2,
            "normalising must wait until every table is in.": table / table.sum(axis=0),
        }
        compare(result[0], table, case, what="the table", mistakes=mistakes)
        mistakes = {
            "a mean of means. The result with more tokens must count for more.": (a[1] + b[1]) / 2,
            "the scores are means, so they cannot just be added.": a[1] + b[1],
            "that is the total. Divide it by the number of tokens.": total,
        }
        otherwise = "weight each score by its own table's sum, and divide by the sum of both tables."
        compare(result[1], total / table.sum(), case, what="the score", mistakes=mistakes, otherwise=otherwise)
        for name, (before, _) in case.items():
            cause = "`+=` changes an argument, which its owner may still need. Make a new table."
            compare(after[name][0], before, case, what=f"the table of `{name}` after the call", otherwise=cause)
    return f"{len(pairs)} cases"


@exercise(
    "share_by_block",
    hints=[
        "`for i in range(starts[d] + thread, starts[d + 1], cuda.blockDim.x)` deals the words out to the threads.",
        "For each word, loop over the topics twice: first to add up the products, then to hand out the shares.",
        "`cuda.atomic.add(word_topic, (w, k), share)` adds to a table, and the same call works on `sums`.",
        "After the loop over words, wait at a barrier. Then thread k can copy `sums[k]` into `doc_topic`.",
    ],
)
@pictured()
def _share_by_block(answer: Kernel) -> str:
    rng = np.random.default_rng(13)
    launches = [([2], 2, 32), ([3, 0, 1, 4], 3, 32), ([70, 33, 5], 16, 32), ([150, 64, 9], 5, 64), ([160] * 3, 4, 32)]
    for lengths, n_topics, threads in launches:
        n_words = max(lengths) + 1
        words = np.concatenate([rng.permutation(n_words)[:n] for n in lengths]).astype(np.int32)
        case = {
            "starts": np.cumsum([0, *lengths]),
            "words": words,
            "counts": rng.integers(2, 5, len(words)).astype(np.float64),
            "topics": rng.dirichlet(np.ones(n_words), n_topics).T.copy(),
            "weights": rng.uniform(0.1, 2, (len(lengths), n_topics)),
            "doc_topic": np.zeros((len(lengths), n_topics)),
            "word_topic": np.zeros((n_words, n_topics)),
        }
        causes = {
            "out-of-bounds": "entry i has the count `counts[i]` and the word `words[i]`, and k < `n_topics`.",
            "race": "`word_topic` or `sums` is changed without an atomic, or `sums` is read before a barrier.",
        }
        traced = run_kernel(answer, len(lengths), threads, case, partial(_verify_shares, case, threads), causes=causes)
        cause = "a document's own sums belong in shared memory until they are complete."
        allowed = (len(words) + len(lengths)) * n_topics
        within_budget("its global atomics number", traced.global_atomics, allowed, cause)
    if traced.lane_efficiency < 0.5:
        raise Wrong(
            f"the result is right, but on documents of 160 words only {traced.lane_efficiency:.0%} of the lanes work, "
            "and the budget is at least 50%.\n  Likely cause: the words are not dealt out among all the threads."
        )
    return f"{len(launches)} launches, with no hazard and within budget"


def _verify_shares(case: Case, threads: int, after: Case) -> None:
    docs = np.repeat(np.arange(len(case["weights"])), np.diff(case["starts"]))
    products, counts = case["topics"][case["words"]] * case["weights"][docs], case["counts"][:, None]
    fractions = products / products.sum(axis=1, keepdims=True)
    unweighted = case["topics"][case["words"]] / case["topics"][case["words"]].sum(axis=1, keepdims=True)
    early = (np.arange(len(docs)) - case["starts"][docs] < threads)[:, None]
    for name, rows in ("word_topic", case["words"]), ("doc_topic", docs):
        spread = rows == np.arange(len(case[name]))[:, None]
        mistakes = {
            "nothing was written to it.": case[name],
            "a word that occurs several times has that many tokens to share: use `counts`.": spread @ fractions,
            "a word's shares must add up to its count: divide by the products' total.": spread @ (counts * products),
            "a document can have more words than the block has threads.": spread @ (counts * fractions * early),
            "every thread does every word. Deal them out.": threads * spread @ (counts * fractions),
            "the products leave out `weights[d, k]`.": spread @ (counts * unweighted),
        }
        otherwise = "the rows of `topics` and `word_topic` belong to the word `words[i]`, not to the entry i."
        if name == "doc_topic":
            otherwise = "every share must also be added to `sums`, and `sums` copied to `doc_topic[d]` after a barrier."
        elif not np.isclose(after[name].sum(), counts.sum()):
            otherwise = (
                f"{after[name].sum():g} tokens were shared out, of {counts.sum():g}. Step through the entries by "
                "`cuda.blockDim.x`, and start the products' total from zero for each."
            )
        expected = spread @ (counts * fractions)
        compare(after[name], expected, case, what=f"`{name}`", mistakes=mistakes, otherwise=otherwise, rtol=1e-5)
    for name in "starts", "words", "counts", "topics", "weights":
        cause = "the kernel writes to one of its inputs, which the next pass needs. Use a variable of the thread's own."
        compare(after[name], case[name], case, what=f"`{name}` after the launch", otherwise=cause, rtol=0)


@exercise(
    "pipeline_seconds",
    hints=[
        "Keep three clocks, one for each engine: the time at which it finishes the work it has been given so far.",
        "A batch's kernel starts when its copy has arrived and the previous kernel has ended, whichever is later.",
        "So `computed = max(arrived, computed) + compute`. The copy out follows the same pattern.",
    ],
)
def _pipeline_seconds(answer: Answer) -> str:
    rng = np.random.default_rng(13)
    tables: list[list] = [
        [(2, 5, 1)] * 4,
        [(2, 3, 1)],
        [(4, 1, 2)] * 3,
        [(1, 2, 5)] * 3,
        [(1, 9, 1), (1, 1, 1), (12, 1, 2)],
    ]
    tables += [[tuple(row) for row in rng.integers(1, 20, (n, 3)).tolist()] for n in (2, 5, 8, 33)]
    fractions = [(0.5, 0.25, 0.125), (0.003, 1.5, 0), (0.75, 0.002, 0.4)]
    tables.append(fractions)
    for batches in tables:
        times, n = np.array(batches), len(batches)
        # The longest chain of waits: copies in up to batch i, kernels from i to j, and copies out from j on.
        chains = [
            times[: i + 1, 0].sum() + times[i : j + 1, 1].sum() + times[j:, 2].sum()
            for j in range(n)
            for i in range(j + 1)
        ]
        mistakes = {
            "that is one stream: nothing overlaps.": times.sum(),
            "that is the time of one batch alone. An engine takes only one batch at a time.": times.sum(1).max(),
            "the busiest engine also waits, for the first batch to reach it and the last to leave.": times.sum(0).max(),
            "that is when the last kernel ends. Its results must still come back.": max(
                times[: i + 1, 0].sum() + times[i:, 1].sum() for i in range(n)
            ),
        }
        otherwise = "each stage waits for both its own engine and its batch's previous stage. Batches can differ."
        if batches is fractions:
            otherwise = "it is right for whole numbers, but a time can be a fraction, or zero."
        expect(answer, {"batches": batches}, max(chains), mistakes=mistakes, otherwise=otherwise)
    return f"{len(tables)} cases"


@exercise(
    "share_needed",
    hints=[
        "Call the old time 1. The new time is (1 - share) + share / part_speedup, and it equals 1 / speedup.",
        "So the time saved, 1 - 1 / speedup, equals share times (1 - 1 / part_speedup).",
    ],
)
def _share_needed(answer: Answer) -> str:
    cases = [(1.5, 4.0), (2.0, 3.0), (3.0, 100.0), (7.0, 20.0), (1.0, 5.0), (4.0, 4.0), (1.25, 1.5), (7.0, 1e6)]
    for speedup, part in cases:
        share = (1 - 1 / speedup) / (1 - 1 / part)
        mistakes = {
            "that supposes that the part takes no time at all. Use `part_speedup`.": 1 - 1 / speedup,
            "that is the share which is left alone.": 1 - share,
            "that is a percentage. Return a share from 0 to 1.": 100 * share,
            "speed-ups don't scale like that. Work with times: the new one is 1 / speedup.": speedup / part,
        }
        otherwise = "solve 1 / speedup = (1 - share) + share / part_speedup for the share."
        case = {"speedup": speedup, "part_speedup": part}
        result, _ = attempt(answer, case)
        if not (isinstance(result, Real) and abs(float(result) - share) < 1e-5):  # a search never finds exactly 0
            compare(result, share, case, mistakes=mistakes, otherwise=otherwise)
    return f"{len(cases)} cases"
