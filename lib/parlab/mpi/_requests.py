"""Requests that tell their `Counted` communicator when the rank waits for them."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from parlab._types import Communicator


@cache
def request_class() -> Any:
    from mpi4py import MPI

    class Request(MPI.Request):
        in_mpi: Callable[..., AbstractContextManager]  # its communicator's

    def watched(method: Callable[..., object]) -> Callable[..., object]:
        def call(requests: object, *arguments: object, **options: object) -> object:
            listed = requests if isinstance(requests, list | tuple) else [requests]
            with next((request.in_mpi for request in listed if hasattr(request, "in_mpi")), nullcontext)(listed):
                return method(requests, *arguments, **options)

        return call

    for name in "Wait", "wait", "Test", "test":
        setattr(Request, name, watched(getattr(MPI.Request, name)))
        for many in f"{name}all", f"{name}any", f"{name}some":
            setattr(Request, many, staticmethod(watched(getattr(MPI.Request, many))))
    return Request


@contextmanager
def as_the_world(comm: Communicator) -> Iterator[None]:
    """Let `comm` also see what goes through `MPI.COMM_WORLD` and `MPI.Request.Waitall`, and time the pickling."""
    from mpi4py import MPI

    module: Any = MPI
    before = module.COMM_WORLD, module.Request
    module.COMM_WORLD, module.Request = comm, request_class()
    module.pickle.__init__(*comm.timed_pickling(), module.pickle.PROTOCOL)
    try:
        yield
    finally:
        module.COMM_WORLD, module.Request = before
        module.pickle.__init__(pickle.dumps, pickle.loads, module.pickle.PROTOCOL)
