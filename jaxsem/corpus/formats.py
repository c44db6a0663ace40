"""Telling a corpus's format from its start."""

import csv
import re
from typing import NamedTuple

from ..core.errors import require
from ..files.streams import Stream
from .rules import Rules

TITLE_LINES = 5
_ATTRIBUTE = r"""\s+[\w:-]+\s*=\s*(?:"[^"\n]*"|'[^'\n]*')"""
DOC_TAG = re.compile(rf"<(?:/doc\s*>|doc(?:{_ATTRIBUTE})*\s*>|doc\s[^\n]*>)", re.IGNORECASE)
# Counting these would count their markup.
_NOT_TEXT = {
    r"(?m)^(1\t(?:[^\t\n]*\t){8}[^\t\n]*$|-DOCSTART-)": "annotated text, with a word a line as in CoNLL",
    r"(?i)\A(<[?!][^>]*>\s*)*<(!doctype html|html)[\s>]": "a web page",
    r"\A<\?xml\s": "XML",
    r"\A%PDF-\d": "a PDF document",
    r"\A\{\\rtf\d": "an RTF document",
    r"\AWARC/\d": "a web archive",
    r"\A(WEBVTT|\d+\s+\d\d:\d\d:\d\d[,.]\d+ -->)": "a file of subtitles",
}


class Header(NamedTuple):
    """A table's line of column names, counted from 0."""

    line: int
    separator: str
    names: list[str]


def matching_fields(names: list[str], wanted: str) -> list[str]:
    return [wanted] if wanted in names else [name for name in names if name.strip().lower() == wanted.lower()]


def table_headers(start: str, field: str) -> list[Header]:
    """Each way to read one of the first lines as a header. Those that name `field` come first."""
    headers = [
        Header(number, separator, next(csv.reader([line], delimiter=separator)))
        for number, line in enumerate(start.splitlines()[:TITLE_LINES])
        for separator in ",\t;|"
    ]
    return sorted(headers, key=lambda each: (not matching_fields(each.names, field), -len(each.names)))


def _is_table(name: str, start: str, field: str) -> bool:
    if re.search(r"\.[ct]sv(\.\w+)?$", name, re.IGNORECASE):
        return True
    # A sentence can hold the field's name between commas, but then has a space before it.
    return any(
        len(header.names) > 1 and field.lower() in map(str.lower, header.names) and " " not in header.names[0]
        for header in table_headers(start, field)[:1]
    )


def detect(stream: Stream, rules: Rules) -> str:
    if stream.head.startswith(b"PAR1") and b"\0" in stream.head:
        return "parquet"
    start = stream.preview(rules.encoding).lstrip()
    if re.match(r"(<[?!][^>]*>\s*)*<(\w+:)?mediawiki\b", start):
        return "mediawiki"
    first_lines = [line.strip() for line in start.splitlines() if line.strip()][:TITLE_LINES]
    # A bare <doc> that is never closed is only a word of the text.
    opening = r"<doc[\s>]" if "</doc" in start.lower() else r"<doc\s+[\w:-]+\s*="
    if any(re.match(opening, line, re.IGNORECASE) for line in first_lines):
        return "wikiextractor"
    require(
        not re.match(r'\[\s*\{\s*"', start),
        f"{stream.name} is a JSON array. Convert it to JSON Lines, as with `jq -c '.[]'`.",
    )
    if re.match(r'\{\s*"', start) or any(re.match(r'\{\s*"[^"]*"\s*:', line) for line in first_lines):
        return "jsonl"
    if _is_table(stream.name, start, rules.text_field):
        return "csv"
    for pattern, kind in _NOT_TEXT.items():
        require(
            not re.search(pattern, start),
            f"{stream.name} is {kind}. Extract its plain text, or give --format text to count it as it is.",
        )
    return "text"
