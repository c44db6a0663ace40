"""Files of analogy questions: four words to a question as in Google's, or two to a pair as in BATS."""

import bisect
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from ..core.errors import JaxsemError, require
from ..files.folders import files_under
from ..files.skips import Malformed, Skips
from ..files.streams import Lines, Stream, open_streams, reading
from ..files.tables import MAX_TITLES, Table, uncommented

MAX_QUESTIONS, MAX_LINE = 5_000_000, 100_000
LAYOUTS = "A line holds a question of four words, as in `man woman king queen`, or a pair, as in `man woman`."
Question = tuple[str, str, str, tuple[str, ...]]
_is_family_name = re.compile(
    r"(?i)(type|category|family|relation|section|group|label)s?([ _]name)?"
).fullmatch
# The names of the first, second, third and last word, and names that do not tell the place.
_WORD_NAMES = ("1|a|one|source", "2|b|two", "3|c|three", "4|d|four|target|answer|expected|solution|gold")
_word_name = re.compile(
    rf"(?i)(?:(?:word|w|term)[ _]?)?(?:({')|('.join(_WORD_NAMES)}))|word|w|term|[a-dxy][ _]?(?:[*'12]|star|prime)?"
).fullmatch


class NoQuestions(JaxsemError):
    """A file of another kind, which a folder of questions may hold beside them."""


def as_question(words: Sequence[str]) -> Question:
    """Slashes part the answer's alternatives, unless the other words hold slashes too."""
    a, b, c, answer = words
    return a, b, c, (answer,) if "/" in a + b + c else tuple(filter(None, answer.split("/"))) or (answer,)


def _is_header(cells: list[str], following: list[str]) -> bool:
    named, named_next = (sum(map(bool, map(_word_name, row))) for row in (cells, following))
    has_family = any(map(_is_family_name, cells)) and (len(cells) in (3, 5, 6) or named >= 2)
    return has_family or (named >= max(min(len(cells), 4), 2) and named_next < 2)


def _word_columns(table: Table) -> list[int]:
    """Those that the header names, in the order of their names. Else all but the family's and an index."""
    if len(named := table.named(_word_name)) in (2, 4):
        places = {
            found.lastindex: at for at in named if (found := _word_name(table.names[at])) and found.lastindex
        }
        return [places[place] for place in sorted(places)] if len(places) == len(named) else named
    words = [at for at in sorted(table.textual + table.numeric) if at not in table.named(_is_family_name)]
    words = words if len(words) in (2, 4) else [at for at in words if at not in table.indexes]
    if any(at in table.numeric and (len(words) == 3 or "." in "".join(table.column(at))) for at in words):
        table.refuse("holds ratings", f"{LAYOUTS} Rated pairs go to --similarity.", NoQuestions)
    if len(words) not in (2, 4):
        # Lines of three words lack their answers, which may be in a file that would pass for pairs.
        error = JaxsemError if len(words) in (3, 5) and len(table.sample) > 1 else NoQuestions
        remedy = f"{LAYOUTS} A further column needs a header that calls it family."
        table.refuse(f"has {len(words)} words to a line", remedy, error)
    return words


def _rows(stream: Stream, skips: Skips) -> Iterator[tuple[str, list[str]]]:
    """Each line's family and words. A family is named by a column, a heading, or else the file."""
    if re.search(r'\0|^\s*(\{\s*"|\[\s*[\[{"]|<[?!]|%PDF)', stream.preview()):
        raise NoQuestions(
            f"{stream.name} is JSON, markup, binary, or UTF-16 without a byte-order mark. {LAYOUTS}"
        )
    starts, families = [0], [re.sub(r"(?i)(\.(txt|csv|tsv|gz|bz2|xz|zst))+$", "", PurePath(stream.name).name)]

    def without_headings() -> Lines:
        for number, line in uncommented(stream, stream.lines(MAX_LINE), skips):
            if re.match(r'\s*"?:', line):
                starts.append(number)
                families.append(line.strip('":,; \t') or families[-1])
            else:
                yield number, re.sub(r" */ +(?!/)| +/(?!\S*/)", "/", line) if "/" in line else line

    table = Table(stream.name, without_headings(), skips, _is_header)
    columns, family = _word_columns(table) if table.sample else [], table.named(_is_family_name)[:1]
    malformed, seen = Malformed("line", stream.name, skips), 0
    for seen, (line, text, cells) in enumerate(table.rows, 1):
        is_short = len(cells) <= max(columns + family) or not all(cells[at] for at in columns)
        if is_short or len(cells) > max(table.width, len(table.names)):
            cells = " ".join(cells).split()  # Typed lines mix tabs and spaces.
            is_short = len(cells) != table.width or len(cells) <= max(columns + family)
        if starts[1:] and line < starts[1] <= 2 * MAX_TITLES and not family:
            skips.add_title(stream.name, line, text)
        elif is_short:
            malformed.add(
                f"{stream.name}, line {line}: expected {len(columns)} words; got {text!r:.80}. {LAYOUTS}",
                seen,
            )
        else:
            yield (
                cells[family[0]] if family else families[bisect.bisect(starts, line) - 1],
                [cells[at] for at in columns],
            )
    malformed.require_few(seen)


def _questions(stream: Stream, skips: Skips, room: int) -> dict[str, list[Question]]:
    """Every ordered two of a family's distinct pairs are a question. At most `room` more may be read."""
    found: dict[str, list[Question]] = {}
    pairs: dict[str, dict[tuple[str, ...], None]] = {}
    for family, words in _rows(stream, skips):
        if len(words) == 4:
            found.setdefault(family, []).append(as_question(words))
        else:
            pairs.setdefault(family, {})[tuple(words)] = None
        room -= 1 if len(words) == 4 else 2 * (len(pairs[family]) - 1)
        require(
            room >= 0, f"{stream.name} takes the questions past the limit of {MAX_QUESTIONS:,} questions."
        )
    for family, own in pairs.items():
        parted = [as_question([word, "", "", answer]) for word, answer in own]
        found[family] = [
            (a, bs[0], c, ds) for (a, _, _, bs), (c, _, _, ds) in itertools.permutations(parted, 2)
        ]
    return found


def read_families(path: Path) -> dict[str, list[Question]]:
    """Families of one name in different folders are told apart by those."""
    found: dict[str, dict[str, list[Question]]] = {}
    room, skips = MAX_QUESTIONS, Skips()
    with reading(path):
        files = files_under(path)
    for file in files:
        with reading(file):
            for stream in open_streams(file):
                try:
                    for family, questions in _questions(stream, skips, room).items():
                        own = found.setdefault(family, {}).setdefault(os.path.dirname(stream.name), [])
                        own += questions if questions != own else []  # One table may come in two formats.
                        room -= len(questions)
                except NoQuestions as error:
                    skips.add("file", stream.name, str(error))
    require(found or "file" not in skips.first, skips.first.get("file", ""))
    skips.report()
    return {
        PurePath(os.path.relpath(folder, os.path.commonpath(list(folders))), family).as_posix()
        if len(folders) > 1
        else family: questions
        for family, folders in found.items()
        for folder, questions in folders.items()
    }
