"""The events that an observer receives, and running a sample of a grid."""

import numpy as np
import pytest

from parlab.simt import HazardError, Launch, LaunchError, Observer, SkipLoop, StopLaunch


class Log(Observer):
    def __init__(self):
        self.events, self.stored = [], []

    def operation(self, operator, dtype, place, lanes):
        self.events.append((place.line, operator, dtype, len(lanes)))

    def access(self, access):
        self.events.append((access.site.place.line, access.kind, access.region.name, len(access.lanes)))
        if access.kind == "store":
            self.stored += zip(access.addresses.tolist(), access.values.tolist())

    def barrier(self, place, lanes):
        self.events.append((place.line, "barrier", len(lanes)))

    def warp_sync(self, kind, place, lanes, masks):
        self.events.append((place.line, kind, len(lanes)))


def test_events_name_the_line_the_operator_the_type_and_the_array(kernel):
    lines = "s[t] = math.sqrt(x[i]) * 0.5", "cuda.syncthreads()", "v = cuda.shfl_xor_sync(-1, s[t], i)", "if i < 3:"
    log = Log()
    arrays = np.ones(32, np.float32), np.zeros(1, np.float32)
    Launch(kernel(*lines, "    cuda.atomic.add(out, 0, v)"), 1, 32, *arrays).run(log)
    assert [event for event in log.events if event[1:3] != ("convert", "int64")] == [
        (4, "load", "x", 32),
        (4, "sqrt", "float32", 32),
        (4, "convert", "float64", 32),
        (4, "mul", "float64", 32),
        (4, "convert", "float32", 32),
        (4, "store", "shared", 32),
        (5, "barrier", 32),
        (6, "load", "shared", 32),
        (6, "shuffle", 32),
        (7, "lt", "int64", 32),
        (8, "atomic", "out", 3),
    ]


def test_a_sample_runs_only_its_blocks_and_leaves_nothing_behind(kernel, capsys):
    twice = kernel("out[i] = cuda.blockIdx.x", "out[i] += cuda.gridDim.x", "cuda.atomic.add(x, 0, 1)", "print(i)")
    x, out, log = np.zeros(1), np.full(2000, -1.0), Log()
    Launch(twice, 1000, 2, x, out).sample([3, 999], log)
    assert dict(log.stored) == {48: 1003, 56: 1003, 15984: 1999, 15992: 1999}
    assert x[0] == 0 and (out == -1).all() and not capsys.readouterr().out


def test_a_sample_that_fails_is_undone(kernel):
    out = np.zeros(4)
    launch = Launch(kernel("out[i] = 1", "out[i + 9] = 1"), 2, 2, out, out)
    with pytest.raises(HazardError, match="block 1"):
        launch.sample([1], Observer())
    assert not out.any()
    with pytest.raises(LaunchError, match="blocks 0 to 1"):
        launch.sample([2], Observer())


@pytest.mark.parametrize(("interruption", "stored"), [(SkipLoop, [(0, 3)]), (StopLaunch, [])])
def test_an_observer_can_cut_a_long_loop_short(interruption, stored, kernel):
    class Impatient(Log):
        def enter_loop(self, loop, lanes, trip_counts):
            self.trip_counts = trip_counts.tolist()

        def iteration(self, loop, lanes, completed):
            if completed == 3:
                raise interruption

    long, log = kernel("n = 0", "for k in range(10**12):", "    n += 1", "out[0] = n"), Impatient()
    Launch(long, 1, 1, np.zeros(1), np.zeros(1)).sample([0], log)
    assert (log.trip_counts, log.stored) == ([10**12], stored)
