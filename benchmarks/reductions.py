"""Time lesson 07's ladder of sums on 2^28 floats, each complete down to one number, against cupy.sum and a copy.

The target: the top rung reaches 95% of cupy.sum. A copy's GB/s counts the bytes read and the bytes written.
"""

import common
from parlab.lessons.reductions.experiments import (
    BLOCKS_PER_SM,
    FULL_SIZE,
    LOADS,
    SWEEP_BLOCKS,
    SWEEP_LOADS,
    _time_ladder,
)

TARGET = 0.95


def main() -> None:
    common.parser(__doc__).parse_args()
    common.require_gpu()
    rows = _time_ladder(FULL_SIZE, SWEEP_LOADS, SWEEP_BLOCKS)
    common.report(rows)
    (top,) = (row for row in rows if (row.get("loads"), row.get("blocks_per_sm")) == (LOADS, BLOCKS_PER_SM))
    verdict = "met" if top["share_of_cupy"] >= TARGET else "MISSED"
    print(f"The top rung reaches {top['share_of_cupy']:.1%} of cupy.sum: the target of {TARGET:.0%} is {verdict}.")


if __name__ == "__main__":
    main()
