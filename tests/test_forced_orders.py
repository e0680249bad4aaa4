"""A race is found wherever the shared state lives, and every standard lock is followed wherever it was made."""

import array
import asyncio
import builtins
import collections
import ctypes
import dataclasses
import logging
import multiprocessing
import os
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import closing
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import numpy as np
import pytest

from parlab import check

pytestmark = pytest.mark.slow


def verdict_on(answer):
    answer.__name__ = "total_with_lock"
    return check(answer)


def on_threads(work, items, finish=lambda thread: thread.join()):
    threads = [threading.Thread(target=work, args=(item,)) for item in items]
    for thread in threads:
        thread.start()
    for thread in threads:
        finish(thread)


@dataclasses.dataclass(slots=True)
class Slotted:
    total: int = 0


class InAFile:
    def __init__(self):
        self.file = os.memfd_create("total")

    @property
    def total(self):
        return int(os.pread(self.file, 20, 0))

    @total.setter
    def total(self, value):
        os.pwrite(self.file, b"%20d" % value, 0)


ATTRIBUTES = [SimpleNamespace, Slotted, InAFile, lambda: type("Class", (), {}), lambda: lambda: 0, lambda: builtins]
ITEMS = [
    lambda: collections.deque([0]),
    lambda: array.array("q", [0]),
    lambda: np.zeros(1, object),
    lambda: np.zeros(1_000_000),
    lambda: [0] * 5000,
    lambda: (ctypes.c_long * 1)(),
    lambda: multiprocessing.Array("l", 1),
    collections.Counter,
    lambda: collections.UserDict({0: 0}),
]


def in_an_attribute(make, guard):
    def answer(count, shards):
        deep = {"a": [({"b": make()},)]}
        deep["a"][0][0]["b"].total = 0

        def work(shard):
            found = count(shard)
            with guard():
                deep["a"][0][0]["b"].total += found

        on_threads(work, shards)
        return deep["a"][0][0]["b"].total

    return answer


def in_an_item(make, guard):
    def answer(count, shards):
        holder = SimpleNamespace(totals=make())

        def work(shard):
            found = count(shard)
            with guard():
                holder.totals[0] += found

        on_threads(work, shards)
        return holder.totals[0]

    return answer


@pytest.mark.parametrize(
    ("total", "make"), [*((in_an_attribute, make) for make in ATTRIBUTES), *((in_an_item, make) for make in ITEMS)]
)
def test_a_lost_update_is_found_wherever_the_total_lives(total, make):
    verdict, lock = verdict_on(total(make, threading.Lock)), threading.Lock()  # a lock of its own protects nothing
    assert verdict.status == "wrong" and ("race" in verdict.message or "lost update" in verdict.message)
    assert verdict_on(total(make, lambda: lock))
    vars(builtins).pop("total", None)


OLDER_LOCKS = [
    *(make() for make in (threading.Lock, threading.RLock, threading.Condition, threading.BoundedSemaphore)),
    *(make() for make in (multiprocessing.Lock, multiprocessing.RLock, multiprocessing.Semaphore)),
    multiprocessing.Condition(),
    multiprocessing.Value("i").get_lock(),
    np.random.default_rng().bit_generator.lock,
]


@pytest.mark.parametrize("lock", OLDER_LOCKS, ids=lambda lock: type(lock).__qualname__)
def test_a_lock_from_an_earlier_cell_is_followed(lock):
    def by_its_methods(count, shards):
        total = [0]

        def work(shard):
            found = count(shard)
            lock.acquire()
            total[0] += found
            lock.release()

        on_threads(work, shards)
        return total[0]

    assert verdict_on(by_its_methods) and verdict_on(in_an_item(lambda: [0], lambda: lock))


POOL, BOX, CHANGED = ThreadPoolExecutor(8), queue.SimpleQueue(), threading.Condition()


def through_an_older_queue(count, shards):
    on_threads(lambda shard: BOX.put(count(shard)), shards, finish=id)
    return sum(BOX.get() for _ in shards)


def through_an_older_condition(count, shards):
    found = []

    def work(shard):
        number = count(shard)
        with CHANGED:
            found.append(number)
            CHANGED.notify_all()

    on_threads(work, shards, finish=id)
    with CHANGED:
        CHANGED.wait_for(lambda: len(found) == len(shards))
    return sum(found)


def on_a_closed_pool(count, shards):
    pool = ThreadPool(len(shards))
    results = [pool.apply_async(count, [shard]) for shard in shards]
    pool.close()
    pool.join()
    return sum(result.get() for result in results)


def finishing(finish):
    def answer(count, shards):
        found = {}
        on_threads(lambda shard: found.update({shard: count(shard)}), shards, finish)
        return sum(found.values())

    return answer


def poll(thread):
    while thread.is_alive():
        thread.join(0.01)


def spins_for_its_turn(count, shards):
    go, found = [], []

    def work(shard):
        if shard == shards[-1]:
            go.append(True)
        while not go:
            pass
        found.append(count(shard))

    on_threads(work, shards)
    return sum(found)


def with_a_heartbeat(count, shards):
    def beat():
        while True:
            time.sleep(0.1)

    threading.Thread(target=beat, daemon=True).start()
    return sum(POOL.map(count, shards))


@pytest.mark.parametrize(
    "answer",
    [
        lambda count, shards: sum(POOL.map(count, shards)),
        lambda count, shards: sum(done.result() for done in as_completed([POOL.submit(count, s) for s in shards])),
        lambda count, shards: sum(done.result(timeout=30) for done in [POOL.submit(count, shard=s) for s in shards]),
        through_an_older_queue,
        through_an_older_condition,
        on_a_closed_pool,
        finishing(poll),
        spins_for_its_turn,
        with_a_heartbeat,
    ],
)
def test_other_ways_to_wait_pass_and_leave_no_thread(answer):
    before = set(threading.enumerate())
    assert verdict_on(answer)
    assert set(threading.enumerate()) <= before


def waits_briefly(count, shards):
    done, _ = wait([POOL.submit(count, shard) for shard in shards], timeout=0.01)
    return sum(future.result() for future in done)


@pytest.mark.parametrize("answer", [finishing(lambda thread: thread.join(0.001)), waits_briefly])
def test_a_wait_that_can_give_up_is_no_wait(answer):
    verdict = verdict_on(answer)
    assert verdict.status == "wrong" and "time-out" in verdict.message


def test_a_loggers_lock_hides_no_race():
    def answer(count, shards):
        total = [0]

        def work(shard):
            logging.warning(found := count(shard))
            total[0] += found
            logging.warning(found)

        on_threads(work, shards)
        return total[0]

    assert "race on `total[0]`" in verdict_on(answer).message


def test_a_lock_that_a_deadlock_left_taken_is_free_for_the_next_attempt():
    lock = threading.Lock()
    assert "deadlocks" in verdict_on(lambda count, shards: on_threads(lambda _: lock.acquire(), shards)).message
    assert not lock.locked()


def with_asyncio(count, shards):
    with closing(asyncio.new_event_loop()) as loop:
        return sum(loop.run_until_complete(asyncio.gather(*(loop.run_in_executor(None, count, s) for s in shards))))


@pytest.mark.parametrize(
    ("answer", "advice"), [(with_asyncio, "pool"), (lambda count, shards: multiprocessing.Queue().get(), "queue.Queue")]
)
def test_what_cannot_be_followed_is_not_called_wrong(answer, advice):
    verdict = verdict_on(answer)
    assert verdict.status == "cannot tell" and advice in verdict.message
