"""The recordings of lessons/recommender."""

from parlab.lessons.recommender.experiments import RECOMMENDER, _everything
from recordings.store import Runs

RUNS: Runs = {RECOMMENDER: _everything}
