"""Serve the import paths of earlier releases, which learners' notebooks still use, from today's modules."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old module, and the modules that now hold its names. Both are within `parlab`.
MOVED: dict[str, list[str]] = {
    "cli": ["commands.cli"],
    "doctor": ["commands.doctor"],
    "echo.pipeline": ["lessons.data_echoing.pipeline"],
    "echo.timeline": ["lessons.data_echoing.timeline"],
    "exercises": [],
    "exercises.cases": ["teaching.cases"],
    "exercises.checker": ["teaching.checker"],
    "exercises.guard": ["teaching.guard"],
    "exercises.kernels": ["teaching.kernels"],
    "exercises.lesson00": ["lessons.start_here.checks"],
    "exercises.lesson01": ["lessons.gibbs_sampling.checks"],
    "exercises.lesson02": ["lessons.one_fast_core.checks"],
    "exercises.lesson03": ["lessons.adlda.checks"],
    "exercises.lesson04": ["lessons.pcgs.checks"],
    "exercises.lesson05": ["lessons.first_kernels.checks"],
    "exercises.lesson06": ["lessons.divergence_and_banks.checks"],
    "exercises.lesson07": ["lessons.reductions.checks"],
    "exercises.lesson08": ["lessons.recommender.checks"],
    "exercises.lesson09": ["lessons.lda_on_the_gpu.checks"],
    "exercises.lesson10": ["lessons.mpi_collectives.checks"],
    "exercises.lesson11": ["lessons.ring_allreduce.checks"],
    "exercises.lesson12": ["lessons.lda_on_a_cluster.checks"],
    "exercises.lesson13": ["lessons.map_reduce.checks"],
    "exercises.lesson14": ["lessons.data_echoing.checks"],
    "exercises.lesson15": ["lessons.capstone.checks"],
    "exercises.ranks": ["teaching.ranks"],
    "lda.adlda": ["lda.cpu.adlda"],
    "lda.gpu_sampler": ["lda.gpu.sampler"],
    "lda.hdlda": ["lda.cpu.hdlda"],
    "lda.pcgs": ["lda.cpu.pcgs"],
    "lda.pcgs_gpu": ["lda.gpu.pcgs"],
    "lda.ranks": ["lda.cluster.ranks"],
    "lda.serial": ["lda.cpu.serial"],
    "lda.sweep": ["lda.cpu.sweep"],
    "lda.variational_kernel": ["lda.gpu.variational_kernel"],
    "lda.variational_map": ["lda.cpu.variational_map"],
    "lda.variational_spark": ["lda.cluster.spark"],
    "lda.warp": ["lda.gpu.warp"],
    "lda.warp_kernel": ["lda.gpu.warp_kernel"],
    "recommend": ["lessons.recommender.ratings"],
    "recommend.kernels": ["lessons.recommender.kernels"],
    "recommend.programs": ["lessons.recommender.programs"],
    "recommend.quality": ["lessons.recommender.quality"],
    "recommend.speed": ["lessons.recommender.experiments"],
    "simt.report": ["simt.analyse.report"],
    "views": [],
    "views.lesson00": ["lessons.start_here.figures"],
    "views.lesson01": ["lessons.gibbs_sampling.figures"],
    "views.lesson02": ["lessons.one_fast_core.figures"],
    "views.lesson03": ["lessons.adlda.figures", "teaching.scaling"],
    "views.lesson03_cores": ["lessons.adlda.figures"],
    "views.lesson04": ["lessons.pcgs.figures"],
    "views.lesson05": ["lessons.first_kernels.figures"],
    "views.lesson05_timings": ["lessons.first_kernels.experiments"],
    "views.lesson06": ["lessons.divergence_and_banks.figures"],
    "views.lesson06_timing": ["lessons.divergence_and_banks.experiments"],
    "views.lesson07": ["lessons.reductions.figures"],
    "views.lesson07_kernels": ["lessons.reductions.kernels"],
    "views.lesson07_timing": ["lessons.reductions.experiments"],
    "views.lesson08": ["lessons.recommender.figures"],
    "views.lesson08_speed": ["lessons.recommender.speed_figures"],
    "views.lesson09": ["lessons.lda_on_the_gpu.figures"],
    "views.lesson10": ["lessons.mpi_collectives.figures"],
    "views.lesson10_ranks": ["lessons.mpi_collectives.ranks"],
    "views.lesson11": ["lessons.ring_allreduce.figures"],
    "views.lesson11_ranks": ["lessons.ring_allreduce.ranks"],
    "views.lesson11_timing": ["lessons.ring_allreduce.timing"],
    "views.lesson12": ["lessons.lda_on_a_cluster.figures"],
    "views.lesson13": ["lessons.map_reduce.figures"],
    "views.lesson13_spark": ["lessons.map_reduce.spark"],
    "views.lesson13_timing": ["lessons.map_reduce.experiments"],
    "views.lesson14": ["lessons.data_echoing.figures"],
    "views.lesson15": ["lessons.capstone.figures"],
    "views.lesson15_topics": ["lessons.capstone.topics"],
    "views.style": ["teaching.style"],
    "views.trace": ["teaching.pictures"],
    "views.widgets": ["teaching.widgets"],
}


class _OldModule(ModuleType):
    """Looks each name up in the modules that replaced it."""

    def __getattr__(self, name: str) -> Any:
        homes = [import_module(f"parlab.{home}") for home in MOVED[self.__name__.removeprefix("parlab.")]]
        if name == "__all__":
            return [public for home in homes for public in vars(home) if not public.startswith("_")]
        for home in homes:
            if hasattr(home, name) and not name.startswith("__"):
                return getattr(home, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


class _Importer:
    """The finder and the loader of the old modules, in the import system's terms."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.startswith("parlab.") and name.removeprefix("parlab.") in MOVED:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """An old module has no code of its own to run."""


def install() -> None:
    sys.meta_path.insert(0, _Importer())  # first, or a stale __pycache__ folder would pass for the old package
