"""Compare `estimate` with the recorded H100 times. It needs no GPU: python benchmarks/time_model/error.py held_out"""

import argparse
import importlib
import itertools
import json
import statistics
import time
from pathlib import Path

from parlab.gpu import estimate

CLEARLY_DIFFERENT = 1.5


def compare(name, matching):
    """Yield (launch, recorded seconds, its estimate, the seconds that estimating took) for a set of launches."""
    recorded = json.loads(Path(__file__).with_name("times.json").read_text())[name]
    for launch, make in importlib.import_module(name).LAUNCHES.items():
        if matching in launch:
            kernel, blocks, threads, args = make()
            start = time.process_time()
            modelled = estimate(kernel, blocks, threads, *args)
            yield launch, recorded[launch]["microseconds"] / 1e6, modelled, time.process_time() - start


def summary(rows):
    factors = [max(e.seconds / recorded, recorded / e.seconds) for _, recorded, e, _ in rows]
    ordered = [
        (a[1] < b[1]) == (a[2].seconds < b[2].seconds)
        for a, b in itertools.combinations(rows, 2)
        if a[0].split("/")[0] == b[0].split("/")[0] and max(a[1] / b[1], b[1] / a[1]) >= CLEARLY_DIFFERENT
    ]
    answers = [row[3] for row in rows]
    return (
        f"{len(rows)} launches: median factor {statistics.median(factors):.2f}, worst {max(factors):.2f}, "
        f"{sum(factor <= 2 for factor in factors)} within 2x; "
        f"{sum(ordered)} of {len(ordered)} pairs in the right order; "
        f"an answer takes {statistics.median(answers):.2f} s (median), at most {max(answers):.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--matching", default="", help="only the launches with this in their names")
    options = parser.parse_args()
    rows = []
    print(f"{'launch':48} {'recorded µs':>12} {'modelled µs':>12} {'ratio':>6}  limit")
    for name in options.sets:
        for row in compare(name, options.matching):
            launch, recorded, e, _ = row
            times = f"{recorded * 1e6:12.1f} {e.seconds * 1e6:12.1f} {e.seconds / recorded:6.2f}"
            print(f"{launch:48} {times}  {e.limit}{' (warned)' if e.warnings else ''}")
            rows.append(row)
    print(summary(rows))


if __name__ == "__main__":
    main()
