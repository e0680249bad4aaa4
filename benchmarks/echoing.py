"""Wall time to the target accuracy with and without data echoing, when the input is six times slower than a step.

It also holds the model of a step's time, max(t_up, e * t_down) / e, against the clock. The slow storage is a sleep,
and all runs share one delay.

For each place, the factor, buffer and learning rate are those that the model favours on the validation results of
the recorded grid; the one it favours of all is "best". The seeds here are new, and accuracy is on the test images. An
untimed run finds the steps to the target, and the timed run repeats them. Use an idle machine.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the matrices are too small to share out

import math
from statistics import median

from common import Row, parser, report
from parlab import network, recorded
from parlab.lessons.data_echoing.pipeline import held_out
from parlab.lessons.data_echoing.training import (
    PLACES,
    TARGET,
    Variant,
    count_to_target,
    time_downstream,
    time_steps,
    time_upstream,
)

R = 6
SEEDS = range(200, 209)


def delay_for(ratio: float) -> float:
    """Return the sleep that makes the plain pipeline `ratio` times slower than a step."""
    wanted = ratio * median(time_downstream(Variant()) for _ in range(5))
    return max(0, wanted - (time_upstream(Variant(), wanted) - wanted))


def contenders(t_up: float) -> list[tuple[Variant, float]]:
    """Return each place's most promising variant with its learning rate, the most promising first."""
    found = []
    for place in PLACES:
        t_down = median(time_downstream(Variant(4, place, 256)) for _ in range(3))
        rows = [row for row in recorded.load("echo_grid").where(tuned=True, place=place) if row["factor"] > 1]
        costs = [row["validation"] * max(t_up, row["factor"] * t_down) for row in rows]
        row = rows[costs.index(min(costs))]
        found.append((min(costs), Variant(row["factor"], place, row["buffer"]), row["rate"]))
    return [(variant, rate) for _, variant, rate in sorted(found, key=lambda entry: entry[0])]


def race(variant: Variant, rate: float, seed: int, delay: float) -> float:
    """Return the seconds to the target, which are infinite for a run that misses it."""
    run = count_to_target(variant, rate, seed, "test")
    if not run.reached:
        return math.inf
    seconds, parameters = time_steps(variant, rate, seed, run.steps, delay)
    if network.accuracy(parameters, *held_out("test")) < TARGET:
        raise RuntimeError(f"the timed run of {variant} did not repeat the untimed one")
    return seconds


def step_time(variant: Variant, delay: float) -> Row:
    """Time each end of the pipeline alone, and then both together: the medians of five turns."""
    steps = 30 * int(variant.factor)
    turns = [
        (time_upstream(variant, delay, 15), time_downstream(variant), time_steps(variant, 0.05, 0, steps, delay)[0])
        for _ in range(5)
    ]
    t_up, t_down, seconds = map(median, zip(*turns))
    modelled, measured = max(t_up, variant.factor * t_down) / variant.factor, seconds / steps
    times = {"R": t_up / t_down, "modelled_ms": 1e3 * modelled, "measured_ms": 1e3 * measured}
    return {"what": "step", **vars(variant), **times, "error": modelled / measured - 1}


def main() -> None:
    parser(__doc__).parse_args()
    delay = delay_for(R)
    plain = Variant(), recorded.load("echo_grid").where(factor=1)[0]["rate"]
    runners = [plain, *contenders(time_upstream(Variant(), delay))]
    by_seed = [[race(*runner, seed, delay) for runner in runners] for seed in SEEDS]  # in turn, so drift hits all
    rows: list[Row] = []
    for (variant, rate), seconds in zip(runners, zip(*by_seed)):
        finished = [run for run in seconds if run < math.inf]
        speed_up = median(runs[0] for runs in by_seed) / median(seconds)
        result = {"speed_up": speed_up, "missed": len(seconds) - len(finished), "seconds": finished}
        rows.append({"what": "race", **vars(variant), "rate": rate, "best": variant == runners[1][0], **result})
    variants = [*(Variant(factor) for factor in (1, 2, 4, 6, 12)), *(Variant(4, place) for place in PLACES[:2])]
    steps = [step_time(variant, delay) for variant in variants]
    report(rows + steps)
    print(f"R = {steps[0]['R']:.1f}. The best variant is {rows[1]['speed_up']:.2f}x sooner.")
    print(f"The model's worst error is {max(abs(row['error']) for row in steps):.0%}.")


if __name__ == "__main__":
    main()
