"""Reading the words that a file of counts refers to by number."""

import csv
import json
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from parlab.corpus.files import CorpusError, plain_name, read_text

_NUMBER = re.compile(r"\d[\d.e+-]*")
_ADVICE = "Write one word to a line in order of id, or pass the list as vocab="


def beside(path: Path) -> Path | None:
    """Return the vocabulary that lies beside a file of counts."""
    plain = plain_name(path)
    names = [f"{plain.name}.vocab", re.sub("^docword", "vocab", plain.name), f"{plain.stem}.vocab"]
    names += [f"{plain.stem}.tokens", f"vocab.{plain.stem}.txt", f"{plain.stem}.vocab.txt", "vocab.txt"]
    candidates = (path.with_name(name + ending) for name in names if name != plain.name for ending in ("", ".gz"))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def read_lines(path: Path) -> list[str]:
    text = unicodedata.normalize("NFC", read_text(path)[0])
    return [line.strip() for line in re.split(r"\r\n?|\n", text.rstrip())]


def read_vocabulary(path: Path) -> list[str]:
    """Return the words in order of id, from a list of them, a table with ids or counts, or JSON."""
    lines = read_lines(path)
    with suppress(ValueError):
        if isinstance(value := json.loads(" ".join(lines)), dict):
            return _from_table(path, [[key, str(part)] for key, part in value.items()])
        if isinstance(value, list):
            return list(map(str, value))
    if "" in lines:  # it may or may not take an id
        raise CorpusError(path, "a list of words cannot have a blank line", lines.index("") + 1)
    for separator in "\t,;: ":
        if 2 * sum(separator in line and bool(re.search(r"^\W?\d|\d$", line)) for line in lines) > len(lines):
            quote = '"' if separator in ",;" else None
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, quotechar=quote))
            # gensim starts with its number of documents, and a table may start with a header.
            has_header = len(rows[0]) == 1 or "" in rows[0] or not any(map(_NUMBER.fullmatch, rows[0]))
            return _from_table(path, rows[1:] if has_header else rows)
    return [word[1:-1] for word in lines] if all(re.fullmatch('".+"', word) for word in lines) else lines


def _from_table(path: Path, rows: list[list[str]]) -> list[str]:
    table = list(zip(*rows))
    words = [cells for cells in table if not all(map(_NUMBER.fullmatch, cells))]
    if len(set(map(len, rows))) != 1 or len(words) != 1:
        raise CorpusError(path, f"cannot tell which field of each line is the word. {_ADVICE}")
    numbers = [tuple(map(int, cells)) for cells in table if all(map(str.isdecimal, cells))]
    from_0, from_1 = ({ids for ids in numbers if sorted(ids) == [*range(low, low + len(ids))]} for low in (0, 1))
    is_led_by_number = table[0] is not words[0]
    if len(orders := from_0 or from_1) == 1:
        (ids,) = orders
        if from_0 or is_led_by_number or len(ids) >= 10 or list(ids) == sorted(ids):  # a few counts can be 2, 3, 1
            return [word for _, word in sorted(zip(ids, words[0]))]
    if orders:
        raise CorpusError(path, f"cannot tell which numbers, if any, are the words' ids. {_ADVICE}")
    # Counts repeat, in any but the shortest list, and are not 0.
    if is_led_by_number or any(0 in cells or len(set(cells)) == len(cells) >= 50 for cells in numbers):
        raise CorpusError(path, f"the words' ids must run from 0 or 1, with no gap or repeat. {_ADVICE}")
    return list(words[0])
