"""Which combinations of method, device and cluster exist, and which one "auto" means."""

import math
import sys
from dataclasses import dataclass
from importlib import import_module

from parlab import machine
from parlab.lda.sampler import Sampler

GPU_START_SECONDS = 1.1  # to load CUDA, open the card and read the compiled kernels; see benchmarks/whole_command.py


@dataclass(frozen=True)
class Method:
    name: str
    device: str
    cluster: str | None  # None for this process, "mpi" or "spark"
    sampler: str  # "module.Class" within parlab.lda, imported on use so that a CPU run loads no CUDA
    takes_workers: bool = True

    def load(self) -> type[Sampler]:
        module, name = self.sampler.rsplit(".", 1)
        return getattr(import_module(f"parlab.lda.{module}"), name)

    def __str__(self) -> str:
        cluster = {None: "", "mpi": ", cluster='mpi' or a communicator", "spark": ", cluster=a Spark session"}
        workers = ", workers=P" if self.takes_workers else ""
        return f"method={self.name!r}, device={self.device!r}{cluster[self.cluster]}{workers}"


_METHODS = [  # in the order that "auto" prefers
    Method("warp", "gpu", None, "gpu.warp.Warp", takes_workers=False),
    Method("pcgs", "gpu", None, "gpu.pcgs.PcgsGpu"),
    Method("pcgs", "cpu", None, "cpu.pcgs.Pcgs"),
    Method("adlda", "cpu", None, "cpu.adlda.AdLda"),
    Method("serial", "cpu", None, "cpu.serial.Serial", takes_workers=False),
    Method("adlda", "cpu", "mpi", "cluster.driver.AdLdaOnRanks"),
    Method("adlda", "gpu", "mpi", "cluster.driver.AdLdaOnGpuRanks"),
    Method("hdlda", "cpu", None, "cpu.hdlda.HdLda"),
    Method("hdlda", "cpu", "mpi", "cluster.driver.HdLdaOnRanks"),
    Method("variational", "gpu", None, "gpu.variational.VariationalOnGpu", takes_workers=False),
    Method("variational", "cpu", None, "cpu.variational.Variational"),
    Method("variational", "cpu", "spark", "cluster.spark.VariationalOnSpark"),
]


def cpu_seconds(n_tokens: int, n_topics: int, sweeps: int) -> float:
    """Return roughly how long the sweeps take on all the cores. The constants fit the `threads` recording."""
    return sweeps * n_tokens * (30 + 0.32 * n_topics) * 1e-9 / machine.cores() ** 0.8


def choose(method: str, device: str, workers: int | None, cluster: object, seconds_on_cpu: float = math.inf) -> Method:
    """Return the fastest usable method that fits the arguments, or raise with a list of those that exist."""
    names = ["auto", *dict.fromkeys(m.name for m in _METHODS)]
    for argument, value, allowed in ("method", method, names), ("device", device, ["auto", "cpu", "gpu"]):
        if value not in allowed:
            raise ValueError(f"{argument} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    if device == "auto" and workers is not None:
        devices = ["cpu"]  # a number of workers with no device named means threads or ranks
    elif device == method == "auto" and seconds_on_cpu < GPU_START_SECONDS and "parlab.gpu" not in sys.modules:
        devices = ["cpu"]  # the cores finish before the card has started
    else:
        devices = ["cpu", "gpu"] if device == "auto" else [device]
    fitting = [
        m
        for m in _METHODS
        if method in ("auto", m.name)
        and m.device in devices
        and m.cluster == _kind(cluster)
        and (m.takes_workers or workers is None or (workers == 1 and m.device == "cpu"))
    ]
    if not fitting:
        raise ValueError(
            f"method={method!r}, device={device!r}, workers={workers!r}, cluster={cluster!r} "
            "is not a combination that exists. These are:" + "".join(f"\n  {m}" for m in _METHODS)
        )
    if device == "auto" and fitting[0].device == "gpu":
        from parlab import gpu

        fitting = [m for m in fitting if m.device == "cpu" or gpu.on_gpu]
        if not fitting:
            raise RuntimeError(
                f"method={method!r} needs a GPU. {gpu.description} "
                'Use method="auto" for the CPU, or device="gpu" to run a small corpus on the simulator.'
            )
    if method == "auto" and fitting[0].device == "cpu" and (workers or machine.cores()) == 1:
        return next((m for m in fitting if m.name == "serial"), fitting[0])
    return fitting[0]


def _kind(cluster: object) -> str | None:
    """Recognise a communicator or a session by its methods, since importing MPI or Spark would start them."""
    if cluster is None:
        return None
    if (isinstance(cluster, str) and cluster == "mpi") or hasattr(cluster, "Allreduce"):
        return "mpi"
    if hasattr(cluster, "sparkContext"):
        return "spark"
    raise ValueError(f'cluster must be None, "mpi", an MPI communicator or a Spark session, not {cluster!r}')
