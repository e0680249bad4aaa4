"""xoroshiro128+ against numba-cuda's, whose functions also run on a CPU."""

import numpy as np
import pytest

from parlab import gpu
from parlab.simt import CompileError, cuda, trace

DRAWS = ["uniform_float32", "uniform_float64", "normal_float32", "normal_float64"]
LINES = [f"out[i, {k}] = cuda.random.xoroshiro128p_{name}(x, i)" for k, name in enumerate(DRAWS)]


@pytest.mark.slow
@pytest.mark.parametrize(("n", "seed", "start"), [(1, 0, 0), (37, 2**62 + 5, 0), (8, -3, 11)])
def test_the_stream_is_numbas(n, seed, start, kernel):
    real = pytest.importorskip("numba.cuda.random")
    theirs = np.empty(n, real.xoroshiro128p_dtype)
    real.init_xoroshiro128p_states_cpu(theirs, seed, start)
    states, out = cuda.random.create_xoroshiro128p_states(n, seed, start), np.zeros((n, 5))
    kernel(*LINES, "out[i, 4] = draw(x, i)", draw=real.xoroshiro128p_uniform_float64)[1, n](states, out)
    names = [*DRAWS, "uniform_float64"]
    expected = np.array([[getattr(real, f"xoroshiro128p_{name}")(theirs, i) for name in names] for i in range(n)])
    np.testing.assert_array_equal(out[:, [0, 1, 4]], expected[:, [0, 1, 4]])
    np.testing.assert_allclose(out, expected, rtol=1e-5)
    assert states.copy_to_host().tolist() == theirs.tolist()


def test_a_slice_of_states_is_a_later_subsequence(kernel):
    draw, outs = kernel("if i < x.size:", f"    {LINES[1]}"), np.zeros((2, 4, 2))
    draw[1, 32](cuda.random.create_xoroshiro128p_states(9, 1)[5:], outs[0])
    draw[1, 32](cuda.random.create_xoroshiro128p_states(4, 1, subsequence_start=5), outs[1])
    assert outs[0].tolist() == outs[1].tolist() and len(set(outs[0, :, 1])) == 4


def test_threads_that_share_a_state_race(kernel):
    states = cuda.random.create_xoroshiro128p_states(2, 1)
    shared = kernel("out[i] = cuda.random.xoroshiro128p_uniform_float32(x, 0)")
    assert trace(shared, 1, 2, states, np.zeros(2)).hazards[0].kind == "race"
    with pytest.raises(CompileError, match="single random state"):
        kernel("x[0] = x[1]")[1, 1](states, 0)


@pytest.mark.gpu
def test_the_card_draws_the_same_numbers(kernel):
    draw = kernel(*LINES, cuda=gpu.cuda)
    on_card, traced, simulated = np.zeros((3, 64, 4))
    draw[2, 32](gpu.cuda.random.create_xoroshiro128p_states(64, 7), on_card)
    trace(draw, 2, 32, gpu.cuda.random.create_xoroshiro128p_states(64, 7), traced)
    kernel(*LINES)[2, 32](cuda.random.create_xoroshiro128p_states(64, 7), simulated)
    np.testing.assert_array_equal(traced, simulated)
    np.testing.assert_array_equal(on_card[:, :2], simulated[:, :2])
    np.testing.assert_allclose(on_card, simulated, atol=1e-5)
