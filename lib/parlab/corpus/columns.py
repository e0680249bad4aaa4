"""Finding the text and the names among the columns of a table or the keys of JSON records."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from parlab.corpus.files import CorpusError, Documents

_TEXT_NAME = r"(\w+ ){0,2}((self)?text|body|content|document|abstract|review|message|comment|description)s?"
_ID_NAMES = "id", "doc id", "document id", "name", "filename", "file", "title"


@lru_cache(4096)
def simplify(name: str) -> str:
    """Return a column's name as words in lower case: "reviewText" and " Review_text" are "review text"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\ufeff]", " ", unicodedata.normalize("NFKC", name))
    return " ".join(spaced.casefold().split())


def matching(names: Sequence[str], wanted: str) -> list[str]:
    """Return the names that `wanted` means. The end of a nested key, such as "body" of "data.body", will do."""
    key, keys = simplify(wanted).replace(" ", ""), {name: simplify(name).replace(" ", "") for name in names}
    same = [name for name in names if name == wanted] or [name for name in names if keys[name] == key]
    return same or [name for name in names if keys[name].endswith(f".{key}")]


def names_text(name: str) -> bool:
    """Whether a column of this name usually holds the text."""
    return len(name) < 200 and bool(re.fullmatch(_TEXT_NAME, simplify(name).split(".")[-1]))


def _words(cells: Sequence[str]) -> list[list[str]]:
    """Return the words of a sample of the cells. Links are not words, and a long unspaced run is several."""
    sample = (re.sub(r"\S*[/@\d_]\S*", "", cell[:10_000]) for cell in cells[:: len(cells) // 500 + 1])
    return [re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\W\d]\S*", cell) for cell in sample]


def mean_words(cells: Sequence[str]) -> float:
    return sum(map(len, sample := _words(cells))) / max(1, len(sample))


def choose_text(path: Path, columns: Mapping[str, Sequence[str]], wanted: str | None) -> str:
    """Return the column that holds the text, if there is no doubt. In nested JSON the columns differ in length."""
    mean = {name: mean_words(cells) for name, cells in columns.items()}
    total = {name: mean[name] * len(columns[name]) for name in columns}
    ranked = sorted(columns, key=lambda name: -total[name])
    cause = "cannot tell which column holds the text"
    if wanted is not None:
        chosen = matching(ranked, wanted)
        cause = f"there is {'more than one' if chosen else 'no'} column {wanted!r}"
    elif len(ranked) < 2:
        chosen = ranked
    elif named := [name for name in ranked if names_text(name)]:
        chosen = [name for name in named if name == ranked[0] or mean[name] >= 2] or named
        called_text = sorted(matching(named, "text"), key=lambda name: name.count("."))  # a post's, then its parts'
        if called_text and total[called_text[0]] > max(0.8 * total[named[0]], total[ranked[0]] / 3):
            chosen = [name for name in called_text if name.count(".") == called_text[0].count(".")]
        elif total[named[0]] < total[ranked[0]]:
            chosen = []
    else:  # it must be the only one with sentences, which lists of names and repeated questions are not
        sample = [tuple(words) for words in _words(columns[ranked[0]]) if words]
        capitals = [word[0].isupper() for words in sample for word in words]
        is_prose = mean[ranked[0]] >= 3 and sum(capitals) < 0.7 * len(capitals) and 3 * len(set(sample)) > len(sample)
        is_alone = all(mean[name] < 8 and 2 * mean[name] < mean[ranked[0]] for name in ranked[1:])
        chosen = ranked[:1] if is_prose and is_alone else []
    if len(chosen) != 1:
        listed = ", ".join(repr(name[:200]) for name in ranked[:30]) + (", ..." if len(ranked) > 30 else "")
        raise CorpusError(path, f"{cause}. Name one with text_column= or --text-column. Longest first: {listed}")
    return chosen[0]


def fill(found: Documents, columns: dict[str, list[str]], chosen: str, places: list[str]) -> None:
    """Put a table's documents into `found`. `places` names the rows, unless a column does."""
    found.texts, found.names = columns[chosen], places
    found.notes.append(f"The text is from column {chosen!r}.")
    found.columns = {name: [cell.strip() for cell in cells] for name, cells in columns.items() if name != chosen}
    for names in (found.columns[name] for key in _ID_NAMES for name in matching(list(found.columns), key)):
        if all(names) and len(set(names)) == len(names):
            found.names = [unicodedata.normalize("NFC", name) for name in names]
            break
