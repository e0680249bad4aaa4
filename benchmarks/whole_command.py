"""The time of the whole command `parlab topics PATH --topics K`, from its start to its exit, by method.

A first run compiles what is not in Numba's cache yet. The later runs give the median.
"""

import os
import subprocess
import sys
from functools import partial

import common
from parlab.timing import measure


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("path", nargs="?", default="sotu")
    parser.add_argument("--topics", nargs="+", default=["32"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    common.require_gpu()
    common.report([])
    for n_topics in options.topics:
        for name, method, device in ("gpu", "warp", "gpu"), ("cpu", "auto", "sim"), ("auto", "auto", "auto"):
            command = [sys.executable, "-m", "parlab", "topics", options.path, "--topics", n_topics, "--method", method]
            environment = os.environ | {"PARLAB_DEVICE": device}
            run = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
            first, later = measure(run, repeats=1, warmup=0), measure(run, repeats=options.repeats, warmup=0)
            print(f"{n_topics} topics, {name}: first run {first.median:.2f} s, later {later}", flush=True)


if __name__ == "__main__":
    main()
