"""Data echoing in PyTorch, on real JPEG files. Copy this file and change it.

    python torch_echo.py pictures --factor 1
    python torch_echo.py pictures --factor 8

The folder holds train/CLASS/*.jpg and test/CLASS/*.jpg. If it does not exist, it is made
from the course's pictures of clothes.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, RandomSampler

from parlab import images
from parlab.echo import echo

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH_SIZE = 128
Batch = tuple[torch.Tensor, torch.Tensor]


class Jpegs(Dataset):
    """The JPEG files in a folder for each class. Decoding them is the slow stage."""

    def __init__(self, folder: Path, size: int) -> None:
        self.files, self.size = sorted(folder.glob("*/*.jpg")), size
        if not self.files:
            raise FileNotFoundError(f"there is no CLASS/NAME.jpg in {folder}")
        self.classes = sorted({file.parent.name for file in self.files})

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        file = self.files[index]
        with Image.open(file) as picture:
            pixels = np.array(picture.convert("RGB").resize((self.size, self.size)))
        return pixels, self.classes.index(file.parent.name)


class ConvNet(nn.Sequential):
    def __init__(self, size: int, n_classes: int) -> None:
        super().__init__(
            nn.Conv2d(3, 16, size // 28, stride=size // 28),  # leaves 28 x 28 positions
            *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, n_classes)),
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return super().forward(pixels.permute(0, 3, 1, 2) / 90 - 0.8)


@dataclass
class Progress:
    seconds: float = 0
    fresh: int = 0  # batches that came from the loader
    accuracy: float = 0


def fresh_batches(data: Jpegs, workers: int, seed: int, most: int) -> Iterator[Batch]:
    """Start the loader. Its worker processes decode ahead of the trainer: they prefetch."""
    order = RandomSampler(data, False, most * BATCH_SIZE, torch.Generator().manual_seed(seed))
    pinned = DEVICE == "cuda"
    return iter(DataLoader(data, BATCH_SIZE, sampler=order, num_workers=workers, pin_memory=pinned))


def train(model: nn.Module, batches: Iterable[Batch], test: Batch, factor: int, rate: float, target: float) -> Progress:
    """Train until the accuracy on `test` reaches the target, or the batches run out."""
    optimizer, progress = torch.optim.Adam(model.parameters(), rate), Progress()

    def on_device() -> Iterator[Batch]:
        for pixels, labels in batches:  # copied before the echo, so each is copied once
            progress.fresh += 1
            yield pixels.to(DEVICE, non_blocking=True), labels.to(DEVICE, non_blocking=True)

    start = time.perf_counter()
    echoed = echo(on_device(), factor, shuffle_buffer=4 * factor if factor > 1 else 0)
    for step, (pixels, labels) in enumerate(echoed, 1):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(pixels), labels).backward()
        optimizer.step()
        if step % (2 * factor) == 0:  # once for every two fresh batches, whatever the factor
            with torch.no_grad():
                progress.accuracy = (model(test[0]).argmax(1) == test[1]).float().mean().item()
            if progress.accuracy >= target:
                break
    progress.seconds = time.perf_counter() - start
    return progress


def all_at_once(data: Jpegs) -> Batch:
    pixels, labels = next(iter(DataLoader(data, len(data))))
    return pixels.to(DEVICE), labels.to(DEVICE)


def write_jpegs(folder: Path, size: int) -> None:
    """Store the course's pictures as colour JPEGs, enlarged to the size of a small photograph."""
    for split in "train", "validation", "test":
        for number, (pixels, label) in enumerate(zip(*images.load(split))):
            file = folder / split / images.CLASSES[label] / f"{number}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            picture = Image.fromarray(np.rint(255 * pixels).astype(np.uint8))
            picture.resize((size, size)).convert("RGB").save(file, quality=90)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time training to a target accuracy.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--factor", type=int, default=8, help="the echoing factor")
    parser.add_argument("--workers", type=int, default=2, help="processes that decode")
    parser.add_argument("--rate", type=float, default=0.002, help="the learning rate")
    parser.add_argument("--target", type=float, default=0.85, help="the accuracy to stop at")
    parser.add_argument("--size", type=int, default=224, choices=range(28, 449, 28))
    options = parser.parse_args()
    if not options.folder.exists():
        write_jpegs(options.folder, options.size)
    data, test = (Jpegs(options.folder / split, options.size) for split in ("train", "test"))
    if data.classes != test.classes:
        parser.error("train/ and test/ must have folders for the same classes")
    torch.manual_seed(0)
    model, held_out = ConvNet(options.size, len(data.classes)).to(DEVICE), all_at_once(test)
    batches = fresh_batches(data, options.workers, seed=0, most=1000)
    result = train(model, batches, held_out, options.factor, options.rate, options.target)
    print(
        f"{result.accuracy:.1%} right after {result.fresh} fresh batches "
        f"and {result.seconds:.1f} s on the {DEVICE} device (measured)"
    )


if __name__ == "__main__":
    main()
