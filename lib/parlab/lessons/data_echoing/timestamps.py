"""Timestamps from the two ends of a running pipeline."""

from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import TypeVar

Item = TypeVar("Item")


class Timestamps:
    """Notes when items were made and used, as (start, end) in seconds since this was created."""

    def __init__(self) -> None:
        self.made: list[tuple[float, float]] = []
        self.used: list[tuple[float, float]] = []
        self.echoed: list[bool] = []  # for each use, whether the item was the same object as the one before
        self._zero = perf_counter()

    def making(self, items: Iterable[Item]) -> Iterator[Item]:
        """Pass items through, noting how long each took to arrive."""
        start = self._now()
        for item in items:
            self.made.append((start, self._now()))
            yield item
            start = self._now()

    def using(self, items: Iterable[Item]) -> Iterator[Item]:
        """Pass items through, noting how long the consumer kept each before it asked for the next."""
        previous = object()
        for item in items:
            start = self._now()
            yield item
            self.used.append((start, self._now()))
            self.echoed.append(item is previous)
            previous = item

    @property
    def seconds(self) -> float:
        """The time at which the last use ended."""
        return self.used[-1][1] if self.used else 0.0

    def _now(self) -> float:
        return perf_counter() - self._zero
