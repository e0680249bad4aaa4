"""Two ways for the test programs to start their threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from typing import Any


def on_pool(workers: int, task: Callable[[Any], object], items: Iterable[object]) -> list[object]:
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(task, items))


def on_threads(task: Callable[[Any], object], items: Iterable[object]) -> None:
    threads = [Thread(target=task, args=[item]) for item in items]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
