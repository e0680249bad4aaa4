"""Find a film from its title as people type it: "the matrix" is MovieLens's "Matrix, The (1999)"."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from parlab._validate import real_number

_ARTICLE = "the|an|a|les|le|la|l'|el|los|las|il|das|der|die"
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
    """Return the index of the film with just this title. Anything less is an error that suggests some."""
    if (whole := str(typed).strip().casefold()) in (folded := [title.casefold() for title in titles]):
        return folded.index(whole)
    wanted = _plain(_article_first(str(typed)))
    if not wanted:
        raise ValueError(f"{typed!r} is not a title.")
    films, bare = _films(tuple(titles)), _no_article(wanted)
    # The article matters only where it tells two films apart, as with "Mask" and "The Mask".
    found = [film.title for film in films if _is_called(film.names[0], film.year, wanted)] or [
        film.title for film in films if any(_is_called(_no_article(name), film.year, bare) for name in film.names)
    ]
    if len(set(found)) == 1:
        return titles.index(found[0])
    if found:
        raise ValueError(f"{typed!r} could mean {len(found):,} films. Add the year:{_listed(found)}")
    by_name = {_no_article(name): film.title for film in films for name in film.names}
    close = [film.title for film in films if any({*bare.split()} <= {*name.split()} for name in film.names)]
    close += [by_name[name] for name in get_close_matches(bare, by_name, n=3, cutoff=0.7)]
    advice = f" Did you mean one of these?{_listed(list(dict.fromkeys(close)))}" if close else ""
    raise ValueError(f"No film is called {typed!r}. The ratings end in {max(film.year for film in films)}.{advice}")


def _is_called(name: str, year: str, wanted: str) -> bool:
    """Whether the words are the film's name, with or without its year. "Spiderman" is "Spider-Man"."""
    return name.replace(" ", "") in (wanted.replace(" ", ""), wanted.removesuffix(f" {year}").replace(" ", ""))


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
    return " ".join(re.findall(r"\w+", letters.replace("&", " and ")))


def _no_article(name: str) -> str:
    return re.sub(r"^(the|an|a) ", "", name)


def _listed(titles: Sequence[str]) -> str:
    shown = titles if len(titles) <= _MOST_SHOWN else [*titles[:_MOST_SHOWN], "..."]
    return "".join(f"\n  {title}" for title in shown)
