"""Training runs that compare echoing with a plain pipeline, shared by the benchmarks and lesson 14's widget.

Training is deterministic, so a race has two parts: `count_to_target` finds how many steps are needed, and
`time_steps` repeats them against the clock, with slow storage and no pauses to test the network.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from time import perf_counter
from types import ModuleType
from typing import NamedTuple

import numpy as np

from parlab import network
from parlab.echo import echo
from parlab.lessons.data_echoing.pipeline import BATCH_SIZE, Batch, augment, batch, decode, held_out, read, unbatch
from parlab.lessons.data_echoing.stages import Stages

PLACES = ("before augmentation", "after augmentation", "after batching")
TARGET = 0.8  # accuracy
MAX_FRESH = 3 * 9984  # examples, or three passes: a run that needs more has missed the target
MAX_STEPS = 2000  # and so has one that needs more steps
# Accuracy jumps about from step to step, so more tests mean more luck. Every variant gets as many per fresh example.
TEST_EVERY = 2 * BATCH_SIZE

_held_out = cache(held_out)


@dataclass(frozen=True)
class Variant:
    """Where the echo stage sits and how it is set. The default is the plain pipeline."""

    factor: float = 1
    place: str = "after batching"
    buffer: int = 0  # in examples, wherever the stage sits

    def __post_init__(self) -> None:
        if self.place not in PLACES:
            raise ValueError(f"place must be one of {', '.join(map(repr, PLACES))}, not {self.place!r}")

    def upstream(self, delay: float, seed: int) -> Iterator[Batch]:
        """The stages before the echo. Examples cross between threads in batches: one by one is slow."""
        examples = decode(read(delay, seed))
        return batch(examples if self.place == "before augmentation" else augment(examples, seed))

    def downstream(self, fresh: Iterable[Batch], seed: int, stages: Stages | None = None) -> Iterator[Batch]:
        """The echo and the stages after it. Without `stages`, the echo is the library's, as in the recorded grid."""
        stage = stages.echo if stages else echo
        if self.place == "after batching":
            return stage(fresh, self.factor, self.buffer // BATCH_SIZE, seed)
        examples = stage(unbatch(fresh), self.factor, self.buffer, seed)
        return batch(augment(examples, seed) if self.place == "before augmentation" else examples)


class Run(NamedTuple):
    """Where a run stopped. `fresh` counts every example that entered the echo stage, buffered ones too."""

    reached: bool
    fresh: int
    steps: int
    accuracy: float  # at the last test


def count_to_target(
    variant: Variant,
    rate: float,
    seed: int,
    split: str,
    *,
    max_fresh: int = MAX_FRESH,
    xp: ModuleType = np,
    stages: Stages | None = None,
) -> Run:
    """Train at learning rate `rate` until the accuracy on `split` reaches the target, or a limit is reached."""
    fresh = tested = steps = 0

    def counted() -> Iterator[Batch]:
        nonlocal fresh
        for item in variant.upstream(0, seed):
            fresh += BATCH_SIZE
            yield item

    parameters, accuracy = network.initial(seed, xp=xp), 0.0
    pixels, labels = map(xp.asarray, _held_out(split))
    for item in variant.downstream(counted(), seed, stages):
        parameters -= rate * network.gradient(parameters, *item, xp=xp)
        steps += 1
        if steps * BATCH_SIZE >= (tested + TEST_EVERY) * variant.factor:
            tested += TEST_EVERY
            accuracy = network.accuracy(parameters, pixels, labels, xp=xp)
        if accuracy >= TARGET or fresh > max_fresh or steps > MAX_STEPS:
            break
    return Run(accuracy >= TARGET, fresh, steps, accuracy)


def time_steps(
    variant: Variant,
    rate: float,
    seed: int,
    steps: int,
    delay: float,
    *,
    xp: ModuleType = np,
    stages: Stages | None = None,
) -> tuple[float, network.Array]:
    """Return the wall time of `steps` steps, from an empty pipeline, and the parameters that they gave."""
    parameters, upstream = network.initial(seed, xp=xp), variant.upstream(delay, seed)
    start = perf_counter()
    fresh = (stages or Stages()).prefetch(upstream, 2)
    _train(parameters, islice(variant.downstream(fresh, seed, stages), steps), rate, xp)
    return perf_counter() - start, parameters


def time_upstream(variant: Variant, delay: float, batches: int = 40) -> float:
    """Return t_up: the seconds to make a fresh batch, with nothing else running."""
    upstream = variant.upstream(delay, 0)
    start = perf_counter()
    for _ in islice(upstream, batches):
        pass
    return (perf_counter() - start) / batches


def time_downstream(variant: Variant, steps: int = 120, *, xp: ModuleType = np) -> float:
    """Return t_down: the seconds for a step and the stages from the echo on, with fresh batches to hand."""
    fresh = list(islice(variant.upstream(0, 0), steps + variant.buffer // BATCH_SIZE + 10))
    parameters, batches = network.initial(xp=xp), variant.downstream(fresh, 0)
    _train(parameters, islice(batches, 5), 0.01, xp)  # warms up, and fills the shuffle buffer
    start = perf_counter()
    _train(parameters, islice(batches, steps), 0.01, xp)
    return (perf_counter() - start) / steps


def _train(parameters: network.Array, batches: Iterable[Batch], rate: float, xp: ModuleType) -> None:
    for pixels, labels in batches:
        parameters -= rate * network.gradient(parameters, pixels, labels, xp=xp)
    float(parameters[0])  # waits for a GPU to finish
