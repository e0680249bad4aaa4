"""The counts of a trace: against an H100's, and against rules worked by hand."""

import hashlib
import json
import math
from pathlib import Path

import numpy as np
import pytest

from parlab.simt import cuda, launch, trace
from parlab.simt.analyse import tracing

H100 = json.loads(Path(__file__).with_name("counters.json").read_text())
SYNC = "cuda.syncthreads()"


def run(kernel, blocks=1, threads=32, dtype=np.float32):
    return trace(kernel, blocks, threads, np.arange(2048, dtype=dtype), np.zeros(2048, dtype))


@pytest.mark.parametrize("batch_threads", [256, launch.BATCH_THREADS])
@pytest.mark.parametrize("name", H100)
def test_totals_and_outputs_equal_the_h100(name, batch_threads, module, monkeypatch):
    monkeypatch.setattr(launch, "BATCH_THREADS", batch_threads)
    cases = module("cases")
    x, out = cases.arguments(name)
    traced = trace(*cases.CASES[name][:3], x, out)
    found = {key: getattr(traced, key, None) for key in H100[name]}
    assert found | {"output_sha256": hashlib.sha256(out).hexdigest()} == H100[name]
    assert not traced.hazards


def test_more_kernels_are_right_and_raise_no_alarm(module):
    cases = module("more_cases")
    for name, (kernel, blocks, threads, _, expected, *_) in cases.CASES.items():
        shared_bytes = cases.SHARED_BYTES.get(name, 0)
        (x, traced), (_, plain) = cases.arguments(name), cases.arguments(name)
        assert not trace(kernel, blocks, threads, x, traced, shared_bytes=shared_bytes).hazards, name
        cuda.jit(kernel.py_func)[blocks, threads, 0, shared_bytes](x, plain)
        np.testing.assert_array_equal(traced, expected(x), name)
        np.testing.assert_array_equal(plain, traced, name)


def test_more_totals_equal_the_h100_unless_its_compiler_unrolls_or_widens(module):
    cases = module("more_cases")
    totals = "shared_load_wavefronts", "shared_store_wavefronts", "global_load_sectors", "global_store_sectors"
    differing = set()
    for name, counted in json.loads(Path(__file__).with_name("more_counters.json").read_text()).items():
        traced = trace(*cases.CASES[name][:3], *cases.arguments(name), shared_bytes=cases.SHARED_BYTES.get(name, 0))
        if [getattr(traced, total) for total in totals] != counted:
            differing.add(name)
    assert differing == {"grid_stride_bytes", "matmul_tiled"}


def test_efficiency_and_conflicts_tell_the_tied_sums_apart(module):
    cases = module("cases")
    names = "sum_divergent", "sum_conflicting"
    divergent, conflicting = (trace(*cases.CASES[name][:3], *cases.arguments(name)) for name in names)
    assert divergent.lane_efficiency < conflicting.lane_efficiency
    assert (divergent.worst_bank_conflict, conflicting.worst_bank_conflict) == (1, 8)


@pytest.mark.parametrize("stride", range(1, 34))
def test_a_stride_costs_its_gcd_with_32(stride, kernel):
    traced = run(kernel("wide = cuda.shared.array(1100, float32)", f"wide[{stride} * t] = 1"))
    assert traced.shared_store_wavefronts == traced.worst_bank_conflict == math.gcd(stride, 32)


@pytest.mark.parametrize(
    "index, threads, wavefronts, ways", [("t", 32, 2, 1), ("0", 32, 2, 1), ("t", 16, 1, 1), ("2 * t", 32, 4, 2)]
)
def test_eight_byte_accesses(index, threads, wavefronts, ways, kernel):
    traced = run(kernel("wide = cuda.shared.array(64, float64)", f"wide[{index}] = 1"), threads=threads)
    assert (traced.shared_store_wavefronts, traced.worst_bank_conflict) == (wavefronts, ways)


@pytest.mark.parametrize(
    "lines, loads",
    [
        (["out[i] = x[i] * x[i]"], 1),
        (["out[i] = x[i] + x[cuda.blockIdx.x * cuda.blockDim.x + t]"], 1),
        (["out[i] = x[i] + x[t]"], 2),  # equal only because there is one block
        (["if x[i] >= 0:", "    out[i] = x[i]"], 1),
        (["out[i] = x[i]", "out[i + 32] = x[i]"], 2),
        (["s[t] = x[i]", "out[i] = x[i]"], 1),
        (["a = x[i]", SYNC, "out[i] = a + x[i]"], 2),
        (["out[i] = x[i]", "out[i] += 1"], 1),
        (["if t % 2:", "    out[i] = x[i] * 2", "else:", "    out[i] = x[i] + 1"], 1),
        (["if x[i] % 2:", "    out[i] = 2 + t * x[i]", "else:", "    out[i] = -x[i]"], 1),
        (["out[i] = x[i] if t % 2 else -x[i]"], 1),
        (["a = 0.0", "for k in range(x.size // 512):", "    a += x[i] * k", "out[i] = a"], 1),
        (["a = 0.0", "for k in range(3):", "    a += x[i + 32 * k] * x[i + 32 * k + 32]", "out[i] = a"], 4),
    ],
)
def test_repeated_loads_cost_what_the_compiled_code_loads(lines, loads, kernel):
    assert run(kernel(*lines)).global_load_sectors == 4 * loads


def test_a_slice_of_a_device_array_keeps_its_misalignment(kernel):
    x, out = cuda.to_device(np.zeros(64, np.float32)), np.zeros(32, np.float32)
    assert trace(kernel("out[i] = x[i]"), 1, 32, x[1:], out).global_load_sectors == 5


def test_lines_and_steps(kernel):
    traced = run(kernel("if t % 4 == 0:", "    out[2 * i] = 1", "cuda.atomic.add(x, 0, 1)", SYNC), 2, 40)
    lines = {place.line: counts for place, counts in traced.lines.items()}
    assert (lines[5].issues, lines[5].active_lanes, lines[5].global_stores) == (4, 20, 20)
    assert (traced.atomics, traced.barriers, traced.global_load_sectors) == (80, 2, 0)
    assert [step.line for step in traced.steps if step.kind == "statement"] == [3, 4, 5, 6, 7]
    (store,) = [step for step in traced.steps if step.kind == "store"]
    assert np.flatnonzero(store.mask(warp=1, block=1)).tolist() == [0, 4]
    assert store.lane_addresses(warp=1, block=1)[:5].tolist() == [576, -1, -1, -1, 608]


def test_a_long_trace_drops_steps_but_not_counts(kernel, monkeypatch):
    monkeypatch.setattr(tracing, "MAX_STEP_BYTES", 5000)
    traced = run(kernel("for k in range(64):", "    out[32 * k + t] = k"))
    assert traced.truncated and len(traced.steps) < 64 and traced.global_store_sectors == 256


def test_shuffles_are_counted_for_each_warp(kernel):
    assert run(kernel("for k in range(3):", "    out[i] = cuda.shfl_sync(-1, t, k)"), threads=64).shuffles == 6


@pytest.mark.parametrize(("half", "operations"), [("float32(0.5)", 0), ("0.5", 4)])
def test_an_accidental_float64_is_counted(half, operations, kernel):
    x = np.ones(64, np.float32)
    assert trace(kernel(f"out[i] = x[i] * {half}"), 1, 64, x, x).float64_operations == operations
