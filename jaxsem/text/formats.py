"""Telling a corpus's format from its start."""

import re
from itertools import pairwise

from ..errors import require
from ..io.streams import Stream
from ..io.tables import MAX_TITLES, split
from .rules import Rules

WRAP_WIDTHS = range(30, 133)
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


def matching_fields(names: list[str], wanted: str) -> list[str]:
    return [wanted] if wanted in names else [name for name in names if name.lower() == wanted.lower()]


def table_header(start: str, field: str) -> tuple[int, str, list[str]]:
    """The number, separator and cells of a first line that names `field`, or else of the widest."""
    lines = enumerate(start.splitlines()[:MAX_TITLES] or [""], 1)
    headers = [(number, mark, split(line, mark)) for number, line in lines for mark in ",\t;|"]
    return max(headers, key=lambda header: (bool(matching_fields(header[2], field)), len(header[2])))


def is_wrapped(start: str) -> bool:
    """Whether there are paragraphs, most of whose lines end where the next word would not have fitted."""
    lines = [line.rstrip() for line in start.strip().splitlines()]
    breaks = [(len(line), len(after.split()[0])) for line, after in pairwise(lines) if line and after]
    if all(lines) or len(breaks) < 2:
        return False
    # A few lines are longer than the rest, such as those with an address. Some wrappers stop a little early.
    width = sorted(length for length, _ in breaks)[len(breaks) * 19 // 20]
    full = sum(length + 1 + word > 0.93 * width for length, word in breaks)
    return width in WRAP_WIDTHS and full > 2 / 3 * len(breaks)


def detect(stream: Stream, rules: Rules) -> str:
    if stream.head.startswith(b"PAR1") and b"\0" in stream.head:
        return "parquet"
    start = stream.preview(rules.encoding).lstrip()
    if re.match(r"(<[?!][^>]*>\s*)*<(\w+:)?mediawiki\b", start):
        return "mediawiki"
    first_lines = [line.strip() for line in start.splitlines() if line.strip()][:MAX_TITLES]
    # A bare <doc> that is never closed is only a word of the text.
    opening = r"<doc[\s>]" if "</doc" in start.lower() else r"<doc\s+[\w:-]+\s*="
    if any(re.match(opening, line, re.IGNORECASE) for line in first_lines):
        return "wikiextractor"
    require(
        not re.match(r'(\[\s*)++(\{\s*"|"(\\.|[^"\\])*+("\s*[],]|\\?$))', start),
        f"{stream.name} is a JSON array. Convert it to JSON Lines, as with `jq -c '.[]'` for records or "
        "`jq -c '{text: .[]}'` for texts, or give --format text to count it as it is.",
    )
    if re.match(r'\{\s*"', start) or any(re.match(r'\{\s*"[^"]*"\s*:', line) for line in first_lines):
        return "jsonl"
    number, _, names = table_header(start, rules.text_field)
    # A sentence can hold the field's name between commas, but then has spaces about it.
    is_header = names[1:] and " " not in names[0] and ", " not in start.splitlines()[number - 1]
    has_suffix = re.search(r"(?i)\.[ct]sv(\.\w+)?$", stream.name)
    if has_suffix or (is_header and matching_fields(names, rules.text_field)):
        return "csv"
    for pattern, kind in _NOT_TEXT.items():
        require(
            not re.search(pattern, start),
            f"{stream.name} is {kind}. Extract its plain text, or give --format text to count it as it is.",
        )
    return "text"
