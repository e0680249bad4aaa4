"""Load a synthetic UCI bag-of-words file the size of UCI's NYTimes: 300,000 documents, 70 M entries, 100 M tokens."""

import gzip
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import common
from parlab.corpus import load

DOCS, WORDS, ENTRIES_PER_DOC = 300_000, 102_660, 232


def write(path: Path) -> None:
    rng = np.random.default_rng(0)
    bodies = []
    for _ in range(1000):  # documents repeat, which makes writing quick and does not help the reader
        words = np.sort(rng.choice(WORDS, ENTRIES_PER_DOC, replace=False)) + 1
        bodies.append(["", *(f" {word} {count}\n" for word, count in zip(words, rng.geometric(0.69, len(words))))])
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write(f"{DOCS}\n{WORDS}\n{DOCS * ENTRIES_PER_DOC}\n")
        for doc in range(DOCS):
            file.write(str(doc + 1).join(bodies[doc % len(bodies)]))


def main() -> None:
    common.parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "docword.synthetic.txt.gz"))
        start, cpu_start = time.perf_counter(), time.process_time()
        corpus = load(path)
        times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    arrays = corpus.word_ids.nbytes + corpus.doc_ids.nbytes
    common.report([{"n_tokens": corpus.n_tokens, **times, "peak_bytes": peak, "times_arrays": peak / arrays}])


if __name__ == "__main__":
    main()
