"""Finding the text and the names among the columns of a table or the keys of JSON records."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from parlab.corpus.documents import Documents
from parlab.corpus.files import CorpusError

TEXT_NAMES = {"text", "body", "content", "document", "abstract", "review", "message", "comment", "description"}
_ID_NAMES = "id", "doc id", "document id", "name", "filename", "file", "title"


def simplify(name: str) -> str:
    """Return a column's name without its case, its spacing or a stray byte-order mark."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").replace("_", " ").casefold().split())


def mean_words(cells: Sequence[str]) -> float:
    """Return the mean length of the cells in words, counting a long unspaced run as several."""
    sample = cells[:: len(cells) // 1000 + 1]
    return sum(len(re.findall(r"[^\W\d_]{1,12}", cell[:10_000])) for cell in sample) / max(1, len(sample))


def fill(
    found: Documents,
    path: Path,
    header: Sequence[str],
    columns: Sequence[Sequence[str]],
    places: list[str],
    text_column: str | None,
) -> int:
    """Put a table's documents into `found`, and return which column held the text. `places` names each row."""
    keys = [simplify(name) for name in header]
    chosen = _text_column(path, header, keys, columns, text_column)
    found.texts, found.names = list(columns[chosen]), places
    found.notes.append(f"The text is from column {header[chosen]!r}.")
    found.columns = {name: [cell.strip() for cell in columns[i]] for i, name in enumerate(header) if i != chosen}
    others = {simplify(name): cells for name, cells in found.columns.items()}
    for names in (others[key] for key in _ID_NAMES if key in others):
        if all(names) and len(set(names)) == len(names):
            found.names = [unicodedata.normalize("NFC", name) for name in names]
            break
    return chosen


def _text_column(
    path: Path, header: Sequence[str], keys: list[str], columns: Sequence[Sequence[str]], wanted: str | None
) -> int:
    if wanted is not None:
        matches = [i for i, name in enumerate(header) if name == wanted]
        matches = matches or [i for i, key in enumerate(keys) if key == simplify(wanted)]
        guesses, cause = [matches], f"there is {'more than one' if matches else 'no'} column {wanted!r}"
    else:
        words = [mean_words(cells) for cells in columns] or [0]
        guesses = [
            [i for i, key in enumerate(keys) if key == "text"],
            [i for i, length in enumerate(words) if 3 * length > max(words) >= 3],  # far longer than any other
            [i for i, key in enumerate(keys) if key in TEXT_NAMES and 3 * words[i] > max(words)],
            [i for i, length in enumerate(words) if len(header) == 1 or 3 * length > max(words) > 1],
        ]
        cause = "cannot tell which column holds the text: name it with text_column= or --text-column"
    for guess in guesses:
        if len(guess) == 1:
            return guess[0]
    raise CorpusError(path, f"{cause}. The columns are {', '.join(repr(name[:60]) for name in header)}")
