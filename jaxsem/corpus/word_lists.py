"""Files that list a vocabulary, with or without counts."""

import re

from ..core.errors import require
from ..core.parsing import PathLike
from ..files.skips import Skips
from ..files.streams import only_stream
from ..files.tables import Table, is_number

MAX_LINE = 10_000
_is_word_name = re.compile(r"(?i)(word|token|term|vocab)\w*").fullmatch


def _is_header(cells: list[str], _following: list[str]) -> bool:
    return len(cells) > 1 and any(map(_is_word_name, cells)) and not any(map(is_number, cells))


def read_words(path: PathLike) -> list[str]:
    """The column that the header calls the words, or else the only one, or the only one of text."""
    words, skips = [], Skips()
    with only_stream(path) as stream:
        table = Table(stream.name, stream.lines(MAX_LINE), skips, _is_header)
        columns = [0] if table.width < 2 else table.named(_is_word_name)[:1] or table.textual
        if len(columns) != 1:
            table.refuse("has no single column of words", "Give it a header that calls one of them word.")
        for row in table.rows:
            fits = columns[0] < len(row.cells) <= max(table.width, len(table.names))
            require(fits, f"{stream.name}, line {row.line}: expected one word; got {row.text!r:.80}.")
            words.append(row.cells[columns[0]])
    skips.report()
    return list(filter(None, words))
