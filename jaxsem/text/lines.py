"""Decide what the line breaks of plain text mean: the ends of documents, or only its layout."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from ..errors import require

# Text with blank lines that is wrapped at such a width is taken by paragraph.
WRAP_WIDTHS = range(30, 133)
# Any other text that seems wrapped is refused: its documents cannot be told, and counting it by line would
# lose the pairs that span two lines.
DOUBTFUL_WIDTHS = range(20, 251)
# Fewer lines can look wrapped, or like a list of tokens, by chance.
FEWEST_LINES = 8
_is_token = re.compile(r"[^\s,;|]{0,24}\S").fullmatch
_ends_sentence = re.compile(r"[.!?…。।؟]\W*$").search


def document_unit(start: str, name: str) -> Literal["line", "paragraph"]:
    """Return the unit of the file `name`, which begins with `start`. Refuse one whose unit is in doubt."""
    lines = [line.rstrip() for line in start.strip().splitlines()]
    width, full_lines = _full_lines(lines)
    breaks = sum(bool(line and after) for line, after in pairwise(lines))
    if not all(lines) and breaks >= 2 and width in WRAP_WIDTHS and len(full_lines) > 2 / 3 * breaks:
        return "paragraph"
    remedy = (
        "Give --document paragraph to count across line breaks up to a blank line, --document file to count "
        "across all, or --document line if each line is a document."
    )
    if not breaks:  # The text may be double-spaced.
        lines = [line for line in lines if line]
        width, full_lines = _full_lines(lines)
        breaks = len(lines) - 1
    require(
        not are_single_tokens(lines), f"{name} has one token a line, so its lines hold no pairs. {remedy}"
    )
    # A program that writes so many words to a line has not wrapped them.
    has_fixed_length = len({len(line.split()) for line in full_lines}) == 1
    cut_sentences = sum(not _ends_sentence(line) for line in full_lines)
    is_cut = cut_sentences >= max(FEWEST_LINES, breaks / 2)
    require(
        not (width in DOUBTFUL_WIDTHS and is_cut and not has_fixed_length),
        f"{name} seems to be wrapped at {width} characters, and it is unclear where its documents end. "
        f"{remedy}",
    )
    return "line"


def are_single_tokens(texts: Sequence[str]) -> bool:
    """Return whether nearly all the texts that are not blank hold just one token."""
    filled = [text.strip() for text in texts if text.strip()]
    singles = sum(bool(_is_token(text)) for text in filled)
    return singles >= max(FEWEST_LINES, 0.9 * len(filled))


def _full_lines(lines: list[str]) -> tuple[int, list[str]]:
    """Return the text's width, and the lines that end where the next word would not have fitted."""
    breaks = [(line, after.split()[0]) for line, after in pairwise(lines) if line and after]
    if not breaks:
        return 0, []
    # A few lines are longer than the rest, such as those with an address. Some wrappers stop a little early.
    width = sorted(len(line) for line, _ in breaks)[len(breaks) * 19 // 20]
    return width, [line for line, word in breaks if len(line) + 1 + len(word) > 0.93 * width]
