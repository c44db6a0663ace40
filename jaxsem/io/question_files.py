"""Reads analogy questions from their files.

A file has four words to a question, as Google's has, or two to a pair, as those of BATS have.
"""

import bisect
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath

from ..errors import JaxsemError, require
from .streams import Lines, Skips, Stream, files_under, open_streams, reading
from .tables import MAX_TITLES, RowCells, TextTable, uncommented

MAX_QUESTIONS = 5_000_000
MAX_LINE = 100_000
LAYOUTS = "A line holds a question of four words, as in `man woman king queen`, or a pair, as in `man woman`."
Question = tuple[str, str, str, tuple[str, ...]]
_is_family_name = re.compile(r"(?i)(type|category|family|relation|section|group|label)s?(.name)?").fullmatch
# A group for each of the four places, and then the names that do not tell the place.
_word_name = re.compile(
    r"(?i)(?:(?:word|w|term)[ _]?)?(?:(1|a|one|source)|(2|b|two)|(3|c|three)|(4|d|four|target|answer))"
    r"|word|w|term|expected|solution|gold|[a-dxy][ _]?(?:[*'12]|star|prime)?"
).fullmatch


class NoQuestions(JaxsemError):
    """The file is of another kind, which a folder of questions may hold beside them."""


def _alternatives(answer: str, *others: str) -> tuple[str, ...]:
    """Split an answer at its slashes, unless the question's other words hold slashes too."""
    parts = [] if "/" in "".join(others) else [part.strip() for part in answer.split("/")]
    return tuple(filter(None, parts)) or (answer,)


def as_question(words: Sequence[str]) -> Question:
    return words[0], words[1], words[2], _alternatives(words[3], *words[:3])


def _is_header(cells: RowCells, following: RowCells) -> bool:
    named, named_next = (sum(map(bool, map(_word_name, row))) for row in (cells, following))
    has_family = any(map(_is_family_name, cells)) and (len(cells) in (3, 5, 6) or named >= 2)
    return has_family or (named >= max(min(len(cells), 4), 2) and named_next < 2)


def _word_columns(table: TextTable) -> list[int]:
    """Return the word columns that the header names, in order, or else all but the family and an index."""
    places = {at: name.lastindex or 4 for at, name in enumerate(map(_word_name, table.names)) if name}
    if len(places) in (2, 4):
        names_tell_order = len(set(places.values())) == len(places)
        return sorted(places, key=places.__getitem__ if names_tell_order else None)
    words = sorted({*table.textual, *table.numeric} - set(table.named(_is_family_name)))
    if len(words) not in (2, 4):
        words = [at for at in words if at not in table.indexes]
    if any(len(words) == 3 or "." in "".join(table.column(at)) for at in set(words) & set(table.numeric)):
        table.refuse("holds ratings", f"{LAYOUTS} Rated pairs go to --similarity.", NoQuestions)
    if len(words) not in (0, 2, 4):
        # Lines of three words lack their answers, which may be in a file that would pass for pairs.
        error = JaxsemError if len(words) in (3, 5) and len(table.sample) > 1 else NoQuestions
        remedy = f"{LAYOUTS} A further column needs a header that calls it family."
        table.refuse(f"has {len(words)} words to a line", remedy, error)
    return words


def _lines(stream: Stream) -> Iterator[tuple[str, RowCells]]:
    """Yield each line's family and words. A family is named by a column, a heading, or else the file."""
    if re.search(r'\0|^\s*(\{\s*"|\[\s*[\[{"]|<[?!]|%PDF)', stream.preview()):
        raise NoQuestions(f"{stream.name} is JSON, markup or binary, or UTF-16 without its mark. {LAYOUTS}")
    starts = [0]
    families = [re.sub(r"(?i)(\.(txt|csv|tsv|gz|bz2|xz|zst))+$", "", PurePath(stream.name).name)]
    starts_with_heading = re.match(rf'(\s*\S[^\r\n]*+){{0,{MAX_TITLES}}}?\s*"?:', stream.preview())

    def without_headings() -> Lines:
        for number, line in uncommented(stream, MAX_LINE):
            if line.lstrip(' \t"').startswith(":"):
                starts.append(number)
                families.append(line.strip('":,;| \t') or families[-1])
            elif starts[1:] or not starts_with_heading:
                yield number, line
            elif line.strip(" \t,;"):
                stream.skip_line("title", number, line)

    table = TextTable(stream, without_headings(), _is_header)
    columns = _word_columns(table)
    family = table.named(_is_family_name)[:1]
    take = partial(table.take, columns=family + columns, expected=f"{len(columns)} words")
    for number, cells in stream.parsed(table.rows, take):
        yield cells.pop(0) if family else families[bisect.bisect(starts, number) - 1], cells


def _families(stream: Stream, room: int) -> dict[str, list[Question]]:
    """Return a file's questions by family, and refuse more than `room` of them.

    Every two of a family's distinct pairs are a question, in either order.
    """
    questions: dict[str, list[Question]] = {}
    pairs: dict[str, dict[tuple[str, tuple[str, ...]], None]] = {}
    for family, words in _lines(stream):
        if len(words) == 4:
            questions.setdefault(family, []).append(as_question(words))
        else:
            pairs.setdefault(family, {})[words[0], _alternatives(words[1], words[0])] = None
        room -= 1 if len(words) == 4 else 2 * (len(pairs[family]) - 1)
        require(room >= 0, f"{stream.name} goes past the limit of {MAX_QUESTIONS:,} questions.")
    for family, own in pairs.items():
        questions[family] = [(a, bs[0], c, ds) for (a, bs), (c, ds) in itertools.permutations(own, 2)]
    return questions


def read_families(path: Path) -> dict[str, list[Question]]:
    """Return the questions of a file, a folder or an archive, by family."""
    by_family: dict[str, dict[str, list[Question]]] = {}
    room = MAX_QUESTIONS
    skips = Skips()
    for file in files_under(path, skips):
        with reading(file):
            for stream in open_streams(file, skips):
                try:
                    for family, questions in _families(stream, room).items():
                        by_folder = by_family.setdefault(family, {})
                        own = by_folder.setdefault(os.path.dirname(stream.name), [])
                        if questions != own:  # One table may come in two formats.
                            own += questions
                        room -= len(questions)
                except NoQuestions as error:
                    skips.add("file", stream.name, str(error))
    require(by_family or "file" not in skips.first, skips.first.get("file", ""))
    skips.report()
    named = {}
    for family, folders in by_family.items():
        for folder, questions in folders.items():
            # Families of one name in different folders are told apart by those.
            below = PurePath(folder).relative_to(os.path.commonpath(list(folders)))
            named["/".join([*below.parts, family])] = questions
    return named
