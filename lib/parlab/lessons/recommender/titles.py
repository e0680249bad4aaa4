"""Find a film from its title as people type it: "the matrix" is MovieLens's "Matrix, The (1999)"."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from parlab._validate import real_number

_ARTICLE = "the|an|a|les|le|la|l'|el|los|las|il|das|der|die"
_SPELLINGS = {"&": "and", "ii": "2", "iii": "3", "iv": "4", "part": ""}
_MOST_SHOWN = 8


class _Film(NamedTuple):
    title: str
    year: str
    names: list[str]  # as plain words: the main title first, then those in brackets


def rate(titles: Sequence[str], stars: Mapping[str, float], *, quiet: bool = False) -> np.ndarray:
    """Return a row of ratings from {title: stars}, and print the film that each title was taken to mean."""
    if not isinstance(stars, Mapping) or not stars:
        raise ValueError('Rate at least one film, as in {"The Matrix": 5, "Amelie": 4.5}.')
    row = np.zeros(len(titles), np.float32)
    for typed, value in stars.items():
        film = find(titles, typed)
        if row[film]:
            raise ValueError(f"{titles[film]} is rated twice, the second time as {typed!r}.")
        row[film] = real_number(f"the stars for {typed!r}", value, 0.5, 5)
        if not quiet:
            print(f"{row[film]:3g} stars: {titles[film]}")
    return row


def read_list(text: str) -> dict[str, float]:
    """Read "Alien; Up = 3.5" as {"Alien": 5, "Up": 3.5}."""
    stars = {}
    for entry in filter(str.strip, text.split(";")):
        rated = re.fullmatch(r"(.*)=\s*(\d*\.?\d+)\s*", entry)
        title, value = rated.groups() if rated else (entry, "5")
        stars[title.strip()] = float(value)
    if not stars:
        raise ValueError("Type some titles, with a semicolon between them, and press Enter.")
    return stars


def find(titles: Sequence[str], typed: str) -> int:
    """Return the film's index. A whole title beats part of one, and a tie is an error that lists the candidates."""
    if typed in titles:
        return titles.index(typed)
    wanted = _plain(_article_first(str(typed)))
    if not wanted:
        raise ValueError(f"{typed!r} is not a title.")
    films = _films(tuple(titles))
    for matches in _tests(wanted):
        found = list(dict.fromkeys(film.title for film in films if matches(film)))
        if len(found) == 1:
            return titles.index(found[0])
        if found:
            raise ValueError(f"{typed!r} could mean {len(found):,} films. Add the year, or more words:{_listed(found)}")
    by_name = {_no_article(name): film.title for film in films for name in film.names}
    close = [by_name[name] for name in get_close_matches(_no_article(wanted), by_name, n=5)]
    advice = f" The closest titles are:{_listed(close)}" if close else ""
    raise ValueError(f"No film matches {typed!r}. The ratings end in {max(film.year for film in films)}.{advice}")


def _tests(wanted: str) -> list[Callable[[_Film], bool]]:
    """Return the ways in which a film can match, the strictest first. A year may follow the title in each."""
    joined, bare = wanted.replace(" ", ""), _no_article(wanted).replace(" ", "")

    def is_called(name: str, year: str, target: str) -> bool:
        return name.replace(" ", "") in (target, target.removesuffix(year))  # "Spiderman" is "Spider-Man"

    def has_words(name: str, year: str) -> bool:
        return f" {wanted.removesuffix(f' {year}')} " in f" {name} "

    def has_words_with_gaps(name: str) -> bool:
        words = iter(name.split())
        return wanted.count(" ") >= 3 and all(word in words for word in wanted.split())

    return [
        lambda film: is_called(film.names[0], film.year, joined),
        lambda film: any(is_called(_no_article(name), film.year, bare) for name in film.names),
        lambda film: any(has_words(name, film.year) for name in film.names),
        lambda film: wanted in _plain(film.title),
        lambda film: has_words_with_gaps(film.names[0]),  # "Star Wars: A New Hope" leaves out "Episode IV"
    ]


@lru_cache(maxsize=1)
def _films(titles: tuple[str, ...]) -> list[_Film]:
    films = []
    for title in titles:
        dated = re.fullmatch(r"(.*)\((\d{4})\)\s*", title)
        rest, year = dated.groups() if dated else (title, "")
        names = [_plain(_article_first(name.removeprefix("a.k.a."))) for name in re.split(r" \(", rest)]
        films.append(_Film(title, year, names))
    return films


def _article_first(name: str) -> str:
    """Turn "Matrix, The" into "The Matrix"."""
    return re.sub(rf"(?i)^(.*), ({_ARTICLE})(?=[\s)]*(\(?\d{{4}}\)?)?\s*$)", r"\2 \1", name)


def _plain(name: str) -> str:
    """Return the words in lower case, without accents or punctuation."""
    letters = re.sub(r"[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", name.casefold()))
    return " ".join(filter(None, (_SPELLINGS.get(word, word) for word in re.findall(r"\w+|&", letters))))


def _no_article(name: str) -> str:
    return re.sub(r"^(the|an|a) ", "", name)


def _listed(titles: Sequence[str]) -> str:
    shown = titles if len(titles) <= _MOST_SHOWN else [*titles[:_MOST_SHOWN], "..."]
    return "".join(f"\n  {title}" for title in shown)
