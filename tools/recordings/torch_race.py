"""Time `torch_echo` to its target, against the echoing factor and against the number of loader workers."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from parlab.lessons.data_echoing import torch_echo as script
from parlab.lessons.data_echoing.torch_echo import BATCH_SIZE, Batch, Progress
from parlab.recorded import Row
from recordings.learning_rates import best_rate

RATES = 0.002, 0.001, 0.004, 0.008
TUNING_SEEDS = 100, 101
MOST_FRESH = 500  # batches: a run that needs more has missed the target
SETTINGS = (1, 2), (4, 2), (8, 2), (16, 2), (32, 2), (1, 4), (1, 8), (1, 14), (8, 8)  # factor, workers


@dataclass(frozen=True)
class _Task:
    size: int
    target: float

    def train(self, batches: Iterable[Batch], held_out: Batch, factor: int, rate: float, seed: int) -> Progress:
        torch.manual_seed(seed)
        model = script.ConvNet(self.size, 10).to(script.DEVICE)
        return script.train(model, batches, held_out, factor, rate, self.target)

    def tune(self, decoded: Batch, validation: Batch, factor: int) -> float:
        """Return the rate that needs the fewest fresh batches. Nothing is timed, so the pictures are decoded once."""

        def needed(rate: float, seed: int, most: int) -> int | None:
            run = self.train(_shuffled(decoded, seed, most), validation, factor, rate, seed)
            return run.fresh if run.accuracy >= self.target else None

        return best_rate(needed, RATES, TUNING_SEEDS, MOST_FRESH)[0]


def _shuffled(decoded: Batch, seed: int, most: int) -> Iterator[Batch]:
    pixels, labels = decoded
    order = torch.utils.data.RandomSampler(labels, False, most * BATCH_SIZE, torch.Generator().manual_seed(seed))
    for chosen in torch.tensor(list(order), device=script.DEVICE).split(BATCH_SIZE):
        yield pixels[chosen], labels[chosen]


def race(
    settings: Sequence[tuple[int, int]] = SETTINGS, seeds: int = 3, size: int = 224, target: float = 0.85
) -> list[Row]:
    """Return a row for each setting. Each factor gets its own rate, tuned on other pictures and other seeds."""
    task = _Task(size, target)
    with tempfile.TemporaryDirectory() as folder:
        script.write_jpegs(Path(folder), size)
        data, *held_out = (script.Jpegs(Path(folder, split), size) for split in ("train", "validation", "test"))
        decoded, validation, test = map(script.all_at_once, [data, *held_out])
        rates = {factor: task.tune(decoded, validation, factor) for factor in dict(settings)}
        runs: dict[tuple[int, int], list[Progress]] = {setting: [] for setting in settings}
        for seed in range(seeds):  # the settings take turns, so a drift in the machine's speed hits them all
            for factor, workers in settings:
                batches = script.fresh_batches(data, workers, seed, MOST_FRESH)
                runs[factor, workers].append(task.train(batches, test, factor, rates[factor], seed))
                del batches  # stops this loader's workers before the next one's start
    return [
        {"factor": factor, "workers": workers, "rate": rates[factor], "target": target, "size": size}
        | {"seconds": [run.seconds if run.accuracy >= target else None for run in own]}
        | {"fresh": [run.fresh for run in own]}
        for (factor, workers), own in runs.items()
    ]
