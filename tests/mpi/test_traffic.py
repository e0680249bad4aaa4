import pickle

import numpy as np
import pytest

from parlab.mpi.events import Receive, Wait
from parlab.mpi.traffic import Counted, Log, Message, timeline


@pytest.mark.parametrize("synchronous", [False, True])
def test_every_kind_of_exchange_is_delivered_and_logged(job, synchronous):
    def exchange(world):
        from mpi4py import MPI

        comm = Counted(world, keep_data=True, synchronous=synchronous)
        right, left = (comm.Get_rank() + 1) % 3, (comm.rank - 1) % 3
        data, spare = np.full(4, float(comm.rank)), np.empty(4)
        MPI.Request.Waitall([comm.Irecv(spare, left, 5), comm.Isend([data, MPI.DOUBLE], right, 5)])
        comm.Sendrecv_replace(spare, right)
        comm.Sendrecv([spare, 2, MPI.DOUBLE], dest=right, recvbuf=data, source=left)
        comm.Send(data, MPI.PROC_NULL)
        word = comm.sendrecv("word", right)
        comm.Barrier()
        comm.allreduce(1)
        return data.tolist(), word, comm.log

    data, words, logs = zip(*job.call(exchange, timeout=60))
    assert data == ([0] * 4, [1] * 4, [2] * 4) and words == ("word",) * 3
    first = [message for message in timeline(logs) if message.source == 0]
    pickled = len(pickle.dumps("word", pickle.HIGHEST_PROTOCOL))
    assert [(m.step, m.dest, m.tag, m.nbytes) for m in first] == [
        (1, 1, 5, 32),
        (2, 1, 0, 32),
        (3, 1, 0, 16),
        (4, 1, 0, pickled),
    ]
    assert [m.data[0] for m in first] == [0, 2, 1, "w"]
    assert logs[0].uncounted == ["allreduce"]


def test_a_relay_waits_for_what_it_passes_on():
    receive = [Receive(0, 0), Wait((0,))]
    relay = [Log([Message(0, 1, 0, 1)]), Log([*receive, Message(1, 2, 0, 1)]), Log([Receive(-1, -1), Wait((0,))])]
    at_once = [relay[0], Log([Receive(0, 0), Message(1, 2, 0, 1), Wait((0,))]), relay[2]]
    assert [m.step for m in timeline(relay)] == [1, 2]
    assert [m.step for m in timeline(at_once)] == [1, 1]
    with pytest.raises(ValueError, match="no matching send"):
        timeline([Log(), *relay[1:]])
