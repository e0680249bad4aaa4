"""What only real cores can show: the GIL, a shared generator, false sharing, and the error of the core model."""

from parlab.teaching.shared.experiment import Experiment

HAZARDS = Experiment("thread_hazards", cores=8)
CORE_MODEL = Experiment("core_model", cores=16)
