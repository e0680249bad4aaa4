"""The race with tomotopy's best setting on any corpus, such as docword.nips.txt.gz. `sotu` is in the recording lda_gpu.

tools/recordings/peer.py gives the rules. "warp" enters if there is a GPU, and PCGS runs on every core.
"""

import common
from parlab import gpu
from parlab.corpus import load
from recordings.peer import race  # found through `common`

if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("path")
    parser.add_argument("--topics", type=int, default=32)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    methods = {"pcgs": "cpu", "warp": "gpu"} if gpu.on_gpu else {"pcgs": "cpu"}
    row = race(load(options.path), options.topics, methods, options.seeds)
    common.report(
        [row | {f"{name}_times_sooner": row["tomotopy_seconds"] / row[f"{name}_seconds"] for name in methods}]
    )
    for name in "tomotopy", *methods:
        print(f"{name}, seconds by seed:", *(f"{seconds:.3g}" for seconds in row[f"{name}_seconds_by_seed"]))
