"""The one timer for work on a card, and the one rule for sizing that work to the card's memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

from parlab.gpu import cuda, xp
from parlab.gpu._runtime import free_memory, kernel_argument
from parlab.timing import measure


def launcher(kernel: Any, blocks: Any, threads: Any, *args: Any) -> Callable[[], None]:
    """Return a function that makes this launch, with as little Python as possible left to do each time."""
    wrapped = [kernel_argument(arg) if isinstance(arg, xp.ndarray) else arg for arg in args]
    return partial(kernel[blocks, threads], *wrapped)


def seconds_on_card(work: Callable[[], object], *, burst: int = 1, repeats: int = 5) -> float:
    """Return the median time of one `work()`, until the card has finished it.

    With a `burst` of calls back to back, Python prepares each launch while the card runs the one before.
    """
    timing = measure(lambda: [work() for _ in range(burst)], repeats=repeats, synchronize=cuda.synchronize)
    return timing.median / burst


def fitting(n: int, bytes_each: int) -> int:
    """Halve `n` until that many items take at most half of the card's free memory."""
    free = free_memory()
    while free is not None and n > 1 and 2 * n * bytes_each > free:
        n //= 2
    return n
