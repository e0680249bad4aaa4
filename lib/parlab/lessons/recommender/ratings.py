"""The bundled film ratings."""

from importlib.resources import files

import numpy as np


def load_ratings() -> tuple[np.ndarray, list[str]]:
    """Return the MovieLens stars as a float32 users x films matrix, with 0 for "unrated", and the films' titles.

    They come under GroupLens's terms, which rule out commercial use without permission: see data/ratings.NOTICE.md.
    """
    with files("parlab").joinpath("data/ratings.npz").open("rb") as file, np.load(file) as data:
        users, titles = data["users"], data["titles"].tolist()
        ratings = np.zeros((int(users.max()) + 1, len(titles)), np.float32)
        ratings[users, data["films"]] = data["half_stars"] / 2
    return ratings, titles
