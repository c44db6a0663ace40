"""Corpora with a document in one field of each record: JSON Lines, CSV and Parquet."""

import csv
import io
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from ..core.errors import JaxsemError, require
from ..files.skips import Malformed, Skips
from ..files.streams import Stream
from ..files.tables import MAX_TITLES
from .formats import matching_fields, table_header
from .markup import without_html
from .rules import Rules

MAX_RECORD = 1 << 26


def _field(names: Iterable[str], wanted: str, where: str) -> str:
    matches = matching_fields(names := list(names), wanted)
    require(
        matches,
        f"{where} has no field {wanted!r}, only {names!s:.300}. Name the right one with --text-field, or "
        "give --format text to count all of it.",
    )
    return matches[0]


def _text(value: object, where: str) -> str:
    require(value is None or isinstance(value, str), f"{where}: the text field holds {type(value).__name__}.")
    return str(value or "")


def _json_text(line: str, field: str, where: str) -> str:
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        raise JaxsemError(
            f"{where} is not JSON ({error}). JSON Lines needs one record a line; for plain text, give "
            "--format text."
        ) from None
    require(isinstance(record, dict), f"{where} is not a JSON object.")
    text = _text(record[_field(record, field, where)], where)
    # WikiExtractor, whose addresses have this form, escapes HTML in JSON too.
    return without_html(text) if "?curid=" in str(record.get("url")) else text


def json_lines(stream: Stream, rules: Rules, skips: Skips) -> Iterator[str]:
    records, malformed = 0, Malformed("record", stream.name, skips)
    for number, line in stream.lines(MAX_RECORD, rules.encoding):
        line = line.lstrip("\ufeff").strip()
        is_title = not records and number <= MAX_TITLES and not line.startswith(("{", "["))
        if line and is_title:
            skips.add_title(stream.name, number, line)
        elif line:
            records += 1
            try:
                yield _json_text(line, rules.text_field, f"{stream.name}, line {number}")
            except JaxsemError as error:
                malformed.add(str(error), records)
    malformed.require_few(records)


def _are_quotes_text(start: str) -> bool:
    """Many writers of tab-separated files never quote, so a field of theirs can begin with a quotation."""
    try:
        list(csv.reader(io.StringIO(start, None), delimiter="\t", strict=True))
    except csv.Error as error:
        return "expected after" in str(error)
    return False


def table(stream: Stream, rules: Rules, skips: Skips) -> Iterator[str]:
    start = stream.preview(rules.encoding)
    if not start.strip():
        return
    skipped, separator, names = table_header(start, rules.text_field)
    column, held = names.index(_field(names, rules.text_field, f"The table {stream.name}")), 0

    def lines() -> Iterator[str]:
        nonlocal held
        for number, line in stream.lines(MAX_RECORD, rules.encoding):
            held += len(line) + 1
            require(held <= MAX_RECORD, f"{where}: a row past the limit of {MAX_RECORD:,} characters.")
            yield from [line + "\n"] if number > skipped else []

    quote = None if separator == "\t" and _are_quotes_text(start) else '"'
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    rows = csv.reader(lines(), delimiter=separator, quotechar=quote, strict=True)
    seen, malformed = 0, Malformed("row", stream.name, skips)
    while True:
        where = f"{stream.name}, line {skipped + 1 + rows.line_num}"
        try:
            row = next(rows)
        except StopIteration:
            return malformed.require_few(seen)
        except csv.Error as error:
            raise JaxsemError(f"{where} is not CSV ({error}). Check the quotes of that row.") from None
        is_filled = bool("".join(row).strip())
        seen, held = seen + is_filled, 0
        if len(row) >= len(names) and not any(row[len(names) :]):
            yield row[column]
        elif is_filled:
            malformed.add(f"{where} has {len(row)} fields, and the header has {len(names)}.", seen)


def parquet(stream: Stream, rules: Rules, _: Skips) -> Iterator[str]:
    # Parquet keeps its index at the end, so the stream has to become a file that can seek.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.parquet")
        with open(path, "wb") as copy:
            shutil.copyfileobj(stream.bytes, copy)
        try:
            stored = pl.scan_parquet(path, glob=False)
            column = stored.select(_field(stored.collect_schema(), rules.text_field, stream.name))
            for batch in column.collect_batches(chunk_size=1000):
                yield from (_text(value, stream.name) for value in batch.to_series())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise JaxsemError(f"{stream.name} is not a whole Parquet file ({error}).") from None
