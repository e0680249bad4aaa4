"""An input pipeline for the bundled images: `batch(augment(decode(read(delay))))`. Every stage is lazy."""

import random
import time
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from parlab import images
from parlab._validate import real_number, whole_number

BATCH_SIZE = 64  # examples in a batch, and in a file

Example = tuple[NDArray[np.float32], int]
Batch = tuple[NDArray[np.float32], NDArray[np.int64]]

# Stored with a black border of one pixel, so that a shifted image is a slice and needs no copy.
_RECORD = np.dtype([("pixels", np.uint8, (30, 30)), ("label", np.uint8)])
_MEAN = np.float32(0.29)  # of the training pixels. Centred inputs let the network learn from fewer examples.


def read(delay: float = 0, seed: int = 0) -> Iterator[bytes]:
    """Return endless "files" of 64 training images, in a new random order on each pass.

    Each file takes `delay` seconds of sleep. That stands in for network storage: it uses no CPU.
    """
    delay, rng = real_number("delay", delay, 0), np.random.default_rng(whole_number("seed", seed, 0))
    records = _records()

    def files() -> Iterator[bytes]:
        while True:
            order = rng.permutation(len(records))
            for start in range(0, len(order) - BATCH_SIZE + 1, BATCH_SIZE):
                if delay:
                    time.sleep(delay)
                yield records.take(order[start : start + BATCH_SIZE]).tobytes()

    return files()


def decode(files: Iterable[bytes]) -> Iterator[Example]:
    """Yield each file's examples: a 30 x 30 image (28 x 28 and a border) with a mean near 0, and its label."""
    for file in files:
        records = np.frombuffer(file, _RECORD)
        yield from zip(np.divide(records["pixels"], 255, dtype=np.float32) - _MEAN, records["label"].tolist())


def augment(examples: Iterable[Example], seed: int = 0) -> Iterator[Example]:
    """Yield a random 28 x 28 crop of each decoded image: a shift of up to one pixel in each direction."""
    rng = random.Random(f"augment {seed}")  # not the stream that `echo` draws from the same seed
    crops = [np.s_[top : top + 28, left : left + 28] for top in range(3) for left in range(3)]
    for image, label in examples:
        yield image[crops[int(rng.random() * len(crops))]], label


def batch(examples: Iterable[Example]) -> Iterator[Batch]:
    """Yield 64 examples at a time, as an array of pixels and an array of labels. The last batch may be smaller."""
    source = iter(examples)
    while group := list(islice(source, BATCH_SIZE)):
        pixels, labels = zip(*group)
        yield np.array(pixels), np.array(labels)


def unbatch(batches: Iterable[Batch]) -> Iterator[Example]:
    """Yield the examples of each batch, one at a time."""
    for pixels, labels in batches:
        yield from zip(pixels, labels.tolist())


def held_out(split: str) -> Batch:
    """Return the "validation" or "test" images as one batch, centred as `decode` centres the training images."""
    pixels, labels = images.load(split)
    return pixels - _MEAN, labels


@cache
def _records() -> NDArray[np.void]:
    pixels, labels = images.load("train")
    records = np.zeros(len(labels), _RECORD)
    records["pixels"][:, 1:-1, 1:-1] = np.rint(pixels * 255)
    records["label"] = labels
    return records
