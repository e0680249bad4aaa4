"""Lesson 07a's recordings, against which it holds the model: its launches' times, and an Nsight Compute report."""

from parlab.teaching.shared.experiment import Experiment

BLOCKS = (8, 33, 132, 264, 528, 1056, 4224, 2**15, 2**17, 2**20)
THREADS = (32, 64, 128, 256, 1024)
TABLES = (2**12, 2**20, 2**25)

TUNING = Experiment("tuning_kernels", gpu=True)
NSIGHT = Experiment("nsight_report", gpu=True)
