"""One sweep of "warp" on a pure Zipf corpus without, then with, each block gathering its changes to the hot words.

It is meant for a profiler. Each sweep follows an empty launch that only compiles:

    ncu --clock-control none -k regex:sweep --set full python benchmarks/hot_words.py
"""

import common
from corpora import synthetic
from parlab import lda
from parlab.lda.gpu import warp

if __name__ == "__main__":
    common.require_gpu()
    corpus = synthetic(60 * 10**6, offset=0)
    for counts in 0, warp.HOT_COUNTS:
        warp.HOT_COUNTS = counts
        lda.fit(corpus, 128, "warp", "gpu", sweeps=1, progress=False)
