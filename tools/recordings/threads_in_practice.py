"""The recordings of lessons/threads_in_practice."""

from parlab.corpus import load
from parlab.lessons.threads_in_practice.experiments import (
    CORE_MODEL,
    HAZARDS,
    duplicates,
    false_sharing,
    model_against_cores,
    pools,
)
from recordings.store import Runs

RUNS: Runs = {
    HAZARDS: lambda: [*pools(8000000, 8), *duplicates(12000000, 8), *false_sharing(40000000, 8)],
    CORE_MODEL: lambda: model_against_cores(load("sotu"), [1, 2, 4, 8, 12, 16], 10000000),
}
