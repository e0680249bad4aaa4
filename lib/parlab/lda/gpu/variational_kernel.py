"""The map step of variational EM as a kernel: a block per document. `variational_map` has the plain version."""

import math
from functools import cache

from numba import float64

from parlab._types import Kernel
from parlab.gpu import cuda
from parlab.lda.cpu import variational_map

THREADS = 32

digamma = cuda.jit(device=True)(variational_map.digamma.py_func)


@cache
def map_kernel(n_topics: int) -> Kernel:
    """Return the kernel for `n_topics` topics, to launch with a block of THREADS threads for each document.

    Threads take a word each to sum over topics, then a topic each to sum over words, so no sum needs a reduction.
    """

    @cuda.jit(cache=True)
    def map_documents(starts, words, counts, word_given_topic, doc_topic, word_topic, alpha, passes):
        d, thread = cuda.blockIdx.x, cuda.threadIdx.x
        weights = cuda.shared.array(n_topics, float64)
        sums = cuda.shared.array(n_topics, float64)
        scales = cuda.shared.array(THREADS, float64)
        start, stop = starts[d], starts[d + 1]

        for done in range(1, passes + 1):
            largest = 0.0
            for k in range(thread, n_topics, THREADS):
                largest = max(largest, doc_topic[d, k])
            for step in range(5):
                largest = max(largest, cuda.shfl_xor_sync(0xFFFFFFFF, largest, 1 << step))
            largest = digamma(largest + alpha)
            for k in range(thread, n_topics, THREADS):
                weights[k] = math.exp(digamma(doc_topic[d, k] + alpha) - largest)
                sums[k] = 0.0
            cuda.syncthreads()

            for first in range(start, stop, THREADS):
                if first + thread < stop:
                    w, total = words[first + thread], 0.0
                    for k in range(n_topics):
                        total += word_given_topic[w, k] * weights[k]
                    scales[thread] = counts[first + thread] / total
                cuda.syncthreads()
                for k in range(thread, n_topics, THREADS):
                    weight, total = weights[k], sums[k]
                    for i in range(first, min(first + THREADS, stop)):
                        w = words[i]
                        share = scales[i - first] * word_given_topic[w, k] * weight
                        total += share
                        if done == passes:
                            cuda.atomic.add(word_topic, (w, k), share)
                    sums[k] = total
                cuda.syncthreads()

            for k in range(thread, n_topics, THREADS):
                doc_topic[d, k] = sums[k]

    return map_documents
