"""The tuned inner loop of collapsed Gibbs sampling, which every CPU method runs on its share of the tokens."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, njit, types, uint32, uint64
from numba.core import cgutils
from numba.extending import intrinsic

_LOOK_AHEAD = 3  # tokens


def _prefetch_intrinsic(typing_context, table, row, column):
    """Start loading `table[row, column]` into the cache, for writing. Numba has no built-in for this."""

    def generate(context, builder, signature, arguments):
        array = context.make_array(table)(context, builder, arguments[0])
        address = cgutils.get_item_pointer(context, builder, table, array, arguments[1:])
        int32, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_writing, every_cache_level, is_data = int32(1), int32(3), int32(1)
        builder.call(prefetch, [builder.bitcast(address, pointer), for_writing, every_cache_level, is_data])

    return types.void(table, types.intp, types.intp), generate


_prefetch: Any = intrinsic(_prefetch_intrinsic)


@njit(cache=True, inline="always")
def uniform(key, token):
    """Return a number in [0, 1) by hashing (SplitMix64), so a draw never depends on which thread makes it."""
    x = key + uint64(token) * uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return float32(np.int32(x >> uint64(40))) * float32(2.0**-24)


@njit(cache=True, inline="always", fastmath=True)
def search(weights, n_topics, target):
    """Return the first topic whose running sum passes `target`: skip eights, then count without branching."""
    first = uint64(0)
    while first + uint64(8) < n_topics:
        eight = float32(0)
        for j in range(8):
            eight += weights[first + uint64(j)]
        if eight > target:
            break
        target -= eight
        first += uint64(8)
    passed = uint64(0)
    for j in range(7):
        target -= weights[first + uint64(j)]
        passed += uint64(target >= 0)
    return min(first + passed, n_topics - uint64(1))  # rounding can overshoot the last topic


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def sweep_tokens(start, stop, doc_ids, word_ids, topics, doc_topic, word_topic, totals, alpha, beta, key):
    """Redraw the topics of tokens `start` to `stop`, updating the three tables in place.

    Many tokens keep their topic, so a token is not taken out of the tables first: the weight of staying is
    worked out on the side, and the tables are written only if it moves. Indices are unsigned, which spares
    Numba's test for negative ones.
    """
    n_topics = len(totals)
    smoothing = float32(len(word_topic)) * beta
    topic_total = totals.copy()  # two workers' totals may share a cache line
    inverse_total = np.empty(n_topics, np.float32)
    for k in range(n_topics):
        inverse_total[k] = float32(1) / (float32(topic_total[k]) + smoothing)
    weights = np.empty(n_topics + 8, np.float32)
    for k in range(8):  # the search reads whole eights
        weights[n_topics + k] = 0

    for i in range(start, stop):
        upcoming = min(i + _LOOK_AHEAD, stop - 1)
        for k in range(0, n_topics, 16):
            _prefetch(word_topic, word_ids[upcoming], k)
            _prefetch(doc_topic, doc_ids[upcoming], k)

        d, w, old = uint32(doc_ids[i]), uint32(word_ids[i]), uint32(topics[i])
        inverse_without = float32(1) / (float32(topic_total[old] - 1) + smoothing)
        stay = (float32(doc_topic[d, old] - 1) + alpha) * (float32(word_topic[w, old] - 1) + beta) * inverse_without
        move = float32(0)
        for k in range(n_topics):
            weight = (float32(doc_topic[d, k]) + alpha) * (float32(word_topic[w, k]) + beta) * inverse_total[k]
            weight = weight if np.int32(k) != np.int32(old) else float32(0)
            weights[k] = weight
            move += weight
        target = uniform(key, i) * (move + stay)
        if target >= move:
            continue

        new = search(weights, uint64(n_topics), target)
        topics[i] = new
        doc_topic[d, old] -= 1
        word_topic[w, old] -= 1
        topic_total[old] -= 1
        inverse_total[old] = inverse_without
        doc_topic[d, new] += 1
        word_topic[w, new] += 1
        topic_total[new] += 1
        inverse_total[new] = float32(1) / (float32(topic_total[new]) + smoothing)

    for k in range(n_topics):
        totals[k] = topic_total[k]
