"""Time lesson 06's kernels on a GPU: branch patterns, shared-memory strides, tile layouts and uneven loops."""

import sys
from pathlib import Path

import numpy as np

from common import parser, report, require_gpu
from parlab.corpus import load
from parlab.lessons.divergence_and_banks import experiments as timing


def main() -> None:
    parser(__doc__).parse_args()
    require_gpu()
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from course_kernels import from_lesson

    lesson = from_lesson("06")
    tiles = {
        "no tile": lesson["products_direct"],
        "tile": lesson["products_tiled"],
        "padded tile": timing.padded_products(1),
        "skewed tile": lesson["products_skewed"],
    }
    rows = timing.time_branches(lesson["two_paths"], regrouped=lesson["regrouped"])
    rows += timing.time_strides()
    rows += timing.time_tiles(tiles)
    rows += timing.time_loops(lesson["uneven"], np.bincount(load("sotu").doc_ids))
    report(rows)


if __name__ == "__main__":
    main()
