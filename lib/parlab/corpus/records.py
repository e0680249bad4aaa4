"""The reader for JSON and JSON Lines. Every list of records is a table, with columns such as "data.posts.body"."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from parlab.corpus import columns
from parlab.corpus.files import CorpusError, Documents

Record = dict[str, str]
Tables = defaultdict[str, list[Record]]  # by the key that holds the list
_MOST_KEYS = 1000  # of one table: some exports use words or ids as keys
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
# Other lists of strings are the paragraphs or the words of one text.
_MANY = re.compile(r"(?i)(.*\.)?((text|doc|document|comment|review|message|post|result|item|response|answer)s|data)")


def read_json(path: Path, text: str, found: Documents, wanted: str | None) -> None:
    tables: Tables = defaultdict(list)
    try:
        values, starts = _parse(text)
        top = values if len(values) != 1 or ".jsonl" in path.suffixes else _as_list(values[0])
        tables[""] = [_flatten(values[0], "", tables, True)] if top is None else _rows(top, "", tables)
    except (ValueError, RecursionError) as error:
        cause = f"this is not valid JSON ({getattr(error, 'msg', error)})"
        raise CorpusError(path, cause, getattr(error, "lineno", None)) from None
    keys = {name: Counter(key for row in rows for key in row).most_common(_MOST_KEYS) for name, rows in tables.items()}
    if not (home := {key: name for name in tables for key, _ in keys[name]}):
        raise CorpusError(path, "there are no records in this file")
    cells = {key: [row.get(key, "") for row in tables[name]] for key, name in home.items()}
    chosen = columns.choose_text(path, cells, wanted)
    if top is None and not home[chosen] and wanted is None and (len(tables) > 1 or chosen != "text"):
        cause = f"{chosen!r} would be the only document. If that is meant, name it with text_column= or --text-column"
        raise CorpusError(path, f"{cause}. The keys are {', '.join(map(repr, list(home)[:30]))}")
    is_lines = len(values) > 1 and len(starts) == len(cells[chosen]) and not home[chosen]
    places = [f"line {starts[i]}" if is_lines else f"item {i}" for i in range(len(cells[chosen]))]
    columns.fill(found, {key: cells[key] for key in home if home[key] == home[chosen]}, chosen, places)


def _parse(text: str) -> tuple[list[Any], list[int]]:
    """Return the values, which may follow one another, and the line on which each starts."""
    values, starts, decoder = [], [], json.JSONDecoder(strict=False)
    # Some archives save their JSON as an assignment in JavaScript.
    line, last, end = 1, 0, opening.end() if (opening := re.match(r"[\w.]+ = ", text)) else 0
    while match := _NOT_SPACE.search(text, end):
        value, end = decoder.raw_decode(text, start := match.start())
        line, last = line + text.count("\n", last, start), start
        values.append(value)
        starts.append(line)
    return values, starts


def _as_list(value: Any) -> list[Any] | None:
    """Return the records if the value is a table, in any of the ways that pandas writes one."""
    if not isinstance(value, dict) or not value:
        return value if isinstance(value, list) else None
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [dict(zip(map(str, value["columns"]), row)) if isinstance(row, list) else row for row in value["data"]]
    is_flat = all(isinstance(part, list) and {*map(type, part)} - {dict, list} for part in parts)
    if is_flat and len(set(map(len, parts))) == 1:
        return [dict(zip(value, row)) for row in zip(*parts)]
    has_names = any(map(columns.names_text, value))
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if all(map(str.isdecimal, parts[0])) or (has_names and len(parts) > 1):
            return [{"id": row} | {key: value[key][row] for key in value} for row in parts[0]]
    has_ids = all(re.search(r"[\d.]", key) for key in value) and list not in map(type, parts)
    is_alike = all(isinstance(part, dict) and part.keys() & parts[0].keys() for part in parts)
    if len(parts) > 1 and not has_names and (has_ids or is_alike):
        return [{"id": key} | (part if isinstance(part, dict) else {"text": part}) for key, part in value.items()]
    return None


def _rows(items: list[Any], key: str, tables: Tables) -> list[Record]:
    """Return the items as records. Rows that are lists take their names from a header, or else from their places."""
    if items and all(isinstance(item, list) and dict not in map(type, item) for item in items):
        if any(isinstance(cell, str) and columns.names_text(cell) for cell in items[0]):
            items = [dict(zip(map(str, items[0]), item)) for item in items[1:]]
        elif len(set(map(len, items))) == 1:
            items = [{str(i + 1): cell for i, cell in enumerate(item)} for item in items]
    return [_flatten(item, key, tables, False) for item in items]


def _flatten(value: Any, key: str, tables: Tables, is_wrapper: bool) -> Record:
    """Return the value's fields, and put any lists of records within it into `tables`."""
    record: Record = {}
    if is_wrapper and (items := _as_list(value)) is not None:
        tables[key] += _rows(items, key, tables)
    elif isinstance(value, dict):
        for name, part in value.items():
            record |= _flatten(part, f"{key}.{name}" if key else name, tables, is_wrapper)
    elif isinstance(value, list) and (_MANY.fullmatch(key) or ({*map(type, value)} == {dict} and key[-4:] != "text")):
        tables[key or "items"] += _rows(value, key or "items", tables)
    elif isinstance(value, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in value)  # a chat's links and bold type
        return _flatten("\n".join(part for part in parts if isinstance(part, str)), key, tables, False)
    elif value is not None:  # JSON can spell half of a surrogate pair, which no file or terminal could take later
        record[key or "text"] = str(value).encode(errors="replace").decode()
    return record
