"""Bugs are found from the accesses, and correct kernels raise no alarm."""

import itertools

import numpy as np
import pytest

from parlab.simt import HazardError, RunawayError, launch, trace

SYNC, WARP = "cuda.syncthreads()", "cuda.syncwarp()"


def arrays():
    return np.arange(128, dtype=np.float32), np.zeros(128, np.int32)


BUGS = {
    "read after write": ("race", 5, ["s[t] = x[i]", "out[i] = s[63 - t]"]),
    "within a warp": ("race", 5, ["s[t] = x[i]", "out[i] = s[t ^ 1]"]),
    "syncwarp across warps": ("race", 6, ["s[t] = x[i]", WARP, "out[i] = s[t ^ 32]"]),
    "too narrow a syncwarp": ("race", 6, ["s[t] = 1", "cuda.syncwarp(0xFFFF << (t & 16))", "out[i] = s[t ^ 16]"]),
    "half skip syncwarp": ("race", 7, ["s[t] = 1", "if t < 16:", f"    {WARP}", "    out[i] = s[t + 16]"]),
    "a shuffle is no fence": ("race", 6, ["s[t] = 1", "a = cuda.shfl_sync(-1, t, 0)", "out[i] = s[t ^ 1]"]),
    "write after read": ("race", 7, ["s[t] = x[i]", SYNC, "a = s[0]", "s[t] = a + 1"]),
    "same statement": ("race", 4, ["out[cuda.blockIdx.x] = t"]),
    "counter": ("race", 4, ["out[0] += 1"]),
    "between blocks": ("race", 6, ["out[i] = t", SYNC, "x[i] = out[i ^ 64]"]),
    "blocks write one cell": ("race", 5, ["if t == 0:", "    out[0] = i + 1"]),
    "clearing against atomics": ("race", 5, ["out[i] = 0", "cuda.atomic.add(out, 0, 1)"]),
    "reading unfinished atomics": ("race", 7, ["s[t] = 0", SYNC, "cuda.atomic.add(s, 0, 1)", "out[i] = s[t]"]),
    "a total before every block has added": ("race", 6, ["cuda.atomic.add(out, 0, 1)", SYNC, "x[i] /= out[0]"]),
    "a lane that the mask leaves out": (
        "race",
        8,
        [
            "a = x[i // 32]",
            "if t % 32 in (0, 31):",
            "    cuda.syncwarp(0x80000001)",
            "if t % 32 == 0:",
            "    x[i // 32] = -1",
        ],
    ),
    "past the end": ("out-of-bounds", 4, ["out[i] = x[i + 1]"]),
    "before the start": ("out-of-bounds", 4, ["out[i] = x[i - 129]"]),
    "unsigned": ("out-of-bounds", 4, ["out[i] = x[uint64(i - 1)]"]),
    "one axis": ("out-of-bounds", 5, ["a = cuda.shared.array((4, 32), int32)", "a[0, t] = 1"]),
    "a row": ("out-of-bounds", 6, ["a = cuda.local.array((4, 2), int32)", "row = a[t]", "row[0] = 1"]),
    "a slice": ("out-of-bounds", 4, ["out[i] = x[:8][t]"]),
    "an atomic": ("out-of-bounds", 4, ["cuda.atomic.add(out, i + 1, 1)"]),
    "half written": ("uninitialized", 7, ["if t < 32:", "    s[t] = 1", SYNC, "out[i] = s[t]"]),
    "written in one block": ("uninitialized", 6, ["if i < 64:", "    s[t] = 1", "out[i] = s[t]"]),
    "atomic on garbage": ("uninitialized", 4, ["cuda.atomic.add(s, 0, 1)"]),
    "local": ("uninitialized", 5, ["a = cuda.local.array(2, int32)", "a[0] += 1"]),
    "barrier in a branch": ("barrier", 5, ["if t < 32:", f"    {SYNC}"]),
    "barrier after return": ("barrier", 6, ["if i >= 100:", "    return", SYNC]),
    "barrier in uneven loops": ("barrier", 5, ["for k in range(t, 100, 64):", f"    {SYNC}"]),
    "shuffle from an idle lane": ("barrier", 5, ["if t < 16:", "    out[i] = cuda.shfl_down_sync(-1, t, 16)"]),
    "syncwarp in a branch": ("barrier", 5, ["if t < 16:", f"    {WARP}", SYNC]),
}
CORRECT = {
    "barrier": ["s[t] = x[i]", SYNC, "out[i] = s[63 - t]"],
    "syncwarp": ["s[t] = x[i]", WARP, "out[i] = s[t ^ 1]"],
    "narrow syncwarps": ["s[t] = 1", "cuda.syncwarp(0xF << (t & 28))", "cuda.syncwarp(3 << (t & 30))", "a = s[t ^ 2]"],
    "global through a barrier": ["out[i] = t", SYNC, "x[i] = out[i ^ 1]"],
    "stale read": ["x[i] = out[0]", "cuda.atomic.add(out, t, 1)", "x[i] += out[1]"],
    "take out, read, put back": ["cuda.atomic.add(out, t, -1)", "x[i] = out[0]", "cuda.atomic.add(out, t, 1)"],
    "a chain of syncwarps": [
        "s[t] = 1",
        "cuda.syncwarp(3 << (t & 30))",
        "if t % 2:",
        "    cuda.syncwarp(0xA << (t & 28))",
        "    a = s[t ^ 3]",
    ],
    "a lock that is retried": [
        "done = t > 0",
        "while not done:",
        "    if cuda.atomic.cas(out, 0, 0, 1) == 0:",
        "        x[0] += 1",
        "        cuda.threadfence()",
        "        done = cuda.atomic.exch(out, 0, 0) == 1",
    ],
    "one flag, one value": ["if x[i] > 3:", "    out[0] = 1"],
    "whole blocks leave": ["if cuda.blockIdx.x == 0:", "    return", SYNC],
    "whole warps leave": ["if t >= 32:", "    return", "out[i] = cuda.shfl_xor_sync(-1, t, 1)"],
    "guarded": ["if i + 1 < x.size and x[i + 1] > 0:", "    out[i] = x[i + 2] if i < 126 else 0"],
    "an unused row": ["a = cuda.local.array((4, 2), int32)", "row = a[t]", "if t < 4:", "    row[0] = 1"],
    "read, shuffle, write": ["a = cuda.shfl_xor_sync(-1, x[i // 32], 1)", "if t % 32 == 0:", "    x[i // 32] = a + 1"],
    "last block": [
        "x[i] = 1",
        "cuda.threadfence()",
        SYNC,
        "if t == 0:",
        "    s[0] = cuda.atomic.add(out, 0, 1)",
        SYNC,
        "if s[0] == cuda.gridDim.x - 1:",
        "    out[t + 1] = x[t] + x[t + 64]",
    ],
}


@pytest.fixture(params=[64, 128], ids=["a block at a time", "blocks together"], autouse=True)
def batching(request, monkeypatch):
    monkeypatch.setattr(launch, "BATCH_THREADS", request.param)


@pytest.mark.parametrize("name", BUGS)
def test_bug_is_found(name, kernel):
    kind, line, lines = BUGS[name]
    hazards = trace(kernel(*lines), 2, 64, *arrays()).hazards
    assert {hazard.kind for hazard in hazards} == {kind} and line in {hazard.line for hazard in hazards}
    if kind in ("out-of-bounds", "barrier"):
        with pytest.raises(HazardError, match=f"{kind} at line {line} of kernel"):
            kernel(*lines)[2, 64](*arrays())


@pytest.mark.parametrize("name", CORRECT)
def test_no_false_alarm(name, kernel):
    assert trace(kernel(*CORRECT[name]), 2, 64, *arrays()).hazards == []


@pytest.mark.parametrize(
    "right, wrong",
    [
        ("cuda.threadfence()", "pass"),
        ("cuda.threadfence()", "cuda.threadfence_block()"),
        ("cuda.threadfence()", "if t == 0: cuda.threadfence()"),
        ("add(out, 0, 1)", "add(out, 100 + cuda.blockIdx.x, 1) + cuda.blockIdx.x"),
        ("cuda.gridDim.x - 1", "0"),
        ("s[0] = cuda.atomic.add(out, 0, 1)", "cuda.atomic.add(out, 0, 1); s[0] = cuda.blockIdx.x"),
    ],
)
def test_the_last_block_needs_each_part(right, wrong, kernel):
    lines = [line.replace(right, wrong) for line in CORRECT["last block"]]
    assert {hazard.kind for hazard in trace(kernel(*lines), 2, 64, *arrays()).hazards} == {"race"}


@pytest.mark.parametrize(
    "lines, hangs",
    [
        (["meet(x[i] if i < 100 else 0, out)"], True),
        (["meet(x[i] if i < 64 else 0, out)"], False),
        (["a = x[i] if i < 100 else 0", "meet(a, out)"], False),
        (["out[i] = meet(x[i] if i < 100 else 0, out)"], False),
    ],
)
def test_a_barrier_that_python_copies_into_two_branches(lines, hangs, cell, kernel):
    meet = cell("@cuda.jit(device=True)\ndef meet(value, out):\n    cuda.syncthreads()\n    return value")["meet"]
    hazards = trace(kernel(*lines, meet=meet), 2, 64, *arrays()).hazards
    assert ["Python 3.12" in hazard.message for hazard in hazards] == [True] * hangs


def test_a_spin_lock_is_called_not_simulated(kernel, monkeypatch):
    monkeypatch.setenv("PARLAB_SIM_PATIENCE", "0.02")
    locked = kernel("while cuda.atomic.cas(out, 0, 0, 1) != 0:", "    pass", "cuda.atomic.exch(out, 0, 0)")
    with pytest.raises(RunawayError, match="waits for another thread.*not simulated"):
        locked[2, 64](*arrays())
    kernel("while i < 9000:", "    a = cuda.atomic.max(out, 0, -i)", "    i += 64")[1, 64](*arrays())


def test_a_race_names_lines_threads_and_address(kernel):
    (race,) = trace(kernel("if i == 70:", "    out[9] = 1", "if i == 71:", "    a = out[9]"), 2, 64, *arrays()).hazards
    assert (race.line, race.other.line, race.threads, race.array, race.index) == (7, 5, ((1, 7), (1, 6)), "out", (9,))
    assert "thread 7 of block 1 reads out[9], which thread 6 of block 1 writes at line 5" in str(race)


def test_arguments_that_overlap_race(kernel):
    data = np.arange(129, dtype=np.float32)
    assert [hazard.kind for hazard in trace(kernel("out[i] = x[i]"), 2, 64, data[1:], data[:-1]).hazards] == ["race"]


def test_random_programs_agree_with_comparing_every_pair(kernel):
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(80):
        lines, accesses, barriers, syncwarps = [], [], 0, 0
        for step in range(6):
            threads = rng.choice([0, 1, 2, 32, 33, 64, 65][: rng.choice([3, 5, 7])], rng.integers(1, 3), False)
            writes, between = rng.random() < 0.3, rng.choice(["pass", WARP, SYNC])
            action = f"out[0] = 1000 * {step + 1} + i" if writes else "a = out[0]"
            lines += [f"if i in {tuple(threads.tolist())}:", f"    {action}", between]
            accesses += [(thread, writes, barriers, syncwarps) for thread in threads]
            barriers, syncwarps = barriers + (between == SYNC), syncwarps + (between == WARP)
        racy = any(
            a != b and (w or v) and not (a // 64 == b // 64 and p != q) and not (a // 32 == b // 32 and m != n)
            for (a, w, p, m), (b, v, q, n) in itertools.combinations(accesses, 2)
        )
        assert bool(trace(kernel(*lines), 2, 64, *arrays()).hazards) == racy, lines
        verdicts.add(racy)
    assert verdicts == {True, False}


def test_a_racing_kernel_runs_and_loses_updates(kernel):
    x, out = arrays()
    kernel("out[t % 4] += 1")[2, 64](x, out)
    assert 0 < out.sum() < 128


def test_a_runaway_loop_with_a_heavy_body_stops_after_few_iterations(kernel, monkeypatch):
    monkeypatch.setenv("PARLAB_SIM_PATIENCE", "0.002")
    with pytest.raises(RunawayError, match="line 4 of kernel.*after 11 iterations"):
        trace(kernel("while t >= 0:", "    for k in range(50):", "        out[i] += 1"), 2, 64, *arrays())


@pytest.mark.parametrize("loop", ["while t >= 0:", "while True:", "for k in range(2**40):"])
def test_a_runaway_loop_stops(loop, kernel, monkeypatch):
    monkeypatch.setenv("PARLAB_SIM_PATIENCE", "0.002")
    with pytest.raises(RunawayError, match="line 4 of kernel.*runaway"):
        trace(kernel(loop, "    out[i] += 1"), 2, 64, *arrays())


@pytest.mark.parametrize(
    ("threads", "mask", "reason"), [(32, "0xFFFF", "the mask leaves out"), (16, "-1", "beyond the end of the block")]
)
def test_a_shuffle_from_a_lane_that_takes_no_part(threads, mask, reason, kernel):
    shifted, out = kernel("if t < 16:", f"    out[t] = cuda.shfl_down_sync({mask}, t, 1)"), np.zeros(16)
    (hazard,) = trace(shifted, 1, threads, None, out).hazards
    assert (hazard.kind, hazard.threads) == ("shuffle", ((0, 15),)) and reason in hazard.message
    shifted[1, threads](0, out)
    assert out.tolist() == [*range(1, 16), 0]
