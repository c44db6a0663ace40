"""Corpora with a document in one field of each record: JSON Lines, CSV and Parquet."""

import csv
import io
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from ..errors import JaxsemError, require
from ..io.skips import Skips
from ..io.streams import Lines, Stream
from ..io.tables import MAX_TITLES, Cells
from .formats import matching_fields, table_header
from .markup import without_html
from .rules import Rules

MAX_RECORD = 1 << 26


def _field(names: Iterable[str], wanted: str, where: str) -> str:
    matches = matching_fields(names := list(names), wanted)
    remedy = "Name the right one with --text-field, or give --format text to count all of it."
    require(matches, f"{where} has no field {wanted!r}, only {names!s:.300}. {remedy}")
    return matches[0]


def _text(value: object, where: str) -> str:
    require(value is None or isinstance(value, str), f"{where} has {type(value).__name__} in its text field.")
    return str(value or "")


def _json_text(line: str, field: str) -> str:
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        raise JaxsemError(f"it is not JSON ({error}). For plain text, give --format text.") from None
    require(isinstance(record, dict), "it is not a JSON object.")
    text = _text(record[_field(record, field, "it")], "it")
    # WikiExtractor, whose addresses have this form, escapes HTML in JSON too.
    return without_html(text) if "?curid=" in str(record.get("url")) else text


def json_lines(stream: Stream, rules: Rules, skips: Skips) -> Iterator[str]:
    def records() -> Lines:
        has_started = False
        for number, line in stream.lines(MAX_RECORD, rules.encoding):
            line = line.lstrip("\ufeff").strip()
            if line and (has_started := has_started or number > MAX_TITLES or line[0] in "{["):
                yield number, line
            elif line:
                skips.add_line("title", stream.name, number, line)

    parse = partial(_json_text, field=rules.text_field)
    return (text for _, text in skips.parsed("line", stream.name, records(), parse))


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
    column = names.index(_field(names, rules.text_field, f"The table {stream.name}"))
    lines = (line + "\n" for number, line in stream.lines(MAX_RECORD, rules.encoding) if number > skipped)
    quote = None if separator == "\t" and _are_quotes_text(start) else '"'
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    rows = csv.reader(lines, delimiter=separator, quotechar=quote, strict=True)

    def text(row: Cells) -> str:
        fits = len(row) >= len(names) and not any(row[len(names) :])
        require(fits, f"it has {len(row)} fields, and the header has {len(names)}.")
        return row[column]

    filled = ((skipped + rows.line_num, row) for row in rows if "".join(row).strip())
    try:
        yield from (found for _, found in skips.parsed("line", stream.name, filled, text))
    except csv.Error as error:
        where = f"{stream.name}, up to line {skipped + rows.line_num},"
        raise JaxsemError(f"{where} is not CSV ({error}). Check the quotes of that row.") from None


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
