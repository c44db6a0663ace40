"""Files of analogy questions: four words to a question as in Google's, or two to a pair as in BATS."""

import bisect
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath

from ..errors import JaxsemError, require
from ..io.folders import files_under
from ..io.skips import Skips
from ..io.streams import Lines, Stream, open_streams, reading
from ..io.tables import MAX_TITLES, Cells, Table, uncommented

MAX_QUESTIONS, MAX_LINE = 5_000_000, 100_000
LAYOUTS = "A line holds a question of four words, as in `man woman king queen`, or a pair, as in `man woman`."
Question = tuple[str, str, str, tuple[str, ...]]
_is_family_name = re.compile(r"(?i)(type|category|family|relation|section|group|label)s?(.name)?").fullmatch
# A group for each of the four places, and then the names that do not tell the place.
_word_name = re.compile(
    r"(?i)(?:(?:word|w|term)[ _]?)?(?:(1|a|one|source)|(2|b|two)|(3|c|three)|(4|d|four|target|answer))"
    r"|word|w|term|expected|solution|gold|[a-dxy][ _]?(?:[*'12]|star|prime)?"
).fullmatch


class NoQuestions(JaxsemError):
    """A file of another kind, which a folder of questions may hold beside them."""


def alternatives(answer: str, *others: str) -> tuple[str, ...]:
    """Slashes part them, unless the question's other words hold slashes too."""
    parts = [] if "/" in "".join(others) else [part.strip() for part in answer.split("/")]
    return tuple(filter(None, parts)) or (answer,)


def as_question(words: Sequence[str]) -> Question:
    return words[0], words[1], words[2], alternatives(words[3], *words[:3])


def _is_header(cells: Cells, following: Cells) -> bool:
    named, named_next = (sum(map(bool, map(_word_name, row))) for row in (cells, following))
    has_family = any(map(_is_family_name, cells)) and (len(cells) in (3, 5, 6) or named >= 2)
    return has_family or (named >= max(min(len(cells), 4), 2) and named_next < 2)


def _word_columns(table: Table) -> list[int]:
    """Those that the header names, in the order of their names. Else all but the family's and an index."""
    places = {at: name.lastindex or 4 for at, name in enumerate(map(_word_name, table.names)) if name}
    if len(places) in (2, 4):
        return sorted(places, key=places.__getitem__ if len(set(places.values())) == len(places) else None)
    words = sorted({*table.textual, *table.numeric} - set(table.named(_is_family_name)))
    words = words if len(words) in (2, 4) else [at for at in words if at not in table.indexes]
    if any(len(words) == 3 or "." in "".join(table.column(at)) for at in set(words) & set(table.numeric)):
        table.refuse("holds ratings", f"{LAYOUTS} Rated pairs go to --similarity.", NoQuestions)
    if len(words) not in (0, 2, 4):
        # Lines of three words lack their answers, which may be in a file that would pass for pairs.
        error = JaxsemError if len(words) in (3, 5) and len(table.sample) > 1 else NoQuestions
        remedy = f"{LAYOUTS} A further column needs a header that calls it family."
        table.refuse(f"has {len(words)} words to a line", remedy, error)
    return words


def _lines(stream: Stream, skips: Skips) -> Iterator[tuple[str, Cells]]:
    """Each line's family and words. A family is named by a column, a heading, or else the file."""
    if re.search(r'\0|^\s*(\{\s*"|\[\s*[\[{"]|<[?!]|%PDF)', stream.preview()):
        raise NoQuestions(f"{stream.name} is JSON, markup or binary, or UTF-16 without its mark. {LAYOUTS}")
    starts, families = [0], [re.sub(r"(?i)(\.(txt|csv|tsv|gz|bz2|xz|zst))+$", "", PurePath(stream.name).name)]
    starts_with_heading = re.match(rf'(\s*\S[^\r\n]*+){{0,{MAX_TITLES}}}?\s*"?:', stream.preview())

    def without_headings() -> Lines:
        for number, line in uncommented(stream, MAX_LINE, skips):
            if line.lstrip(' \t"').startswith(":"):
                starts.append(number)
                families.append(line.strip('":,;| \t') or families[-1])
            elif starts[1:] or not starts_with_heading:
                yield number, line
            elif line.strip(" \t,;"):
                skips.add_line("title", stream.name, number, line)

    table = Table(stream.name, without_headings(), skips, _is_header)
    columns, family = _word_columns(table), table.named(_is_family_name)[:1]
    take = partial(table.take, columns=family + columns, expected=f"{len(columns)} words")
    for number, cells in skips.parsed("line", stream.name, table.rows, take):
        yield cells.pop(0) if family else families[bisect.bisect(starts, number) - 1], cells


def _families(stream: Stream, skips: Skips, room: int) -> dict[str, list[Question]]:
    """Every two of a family's distinct pairs are a question, in either order. There is `room` for so many."""
    found: dict[str, list[Question]] = {}
    pairs: dict[str, dict[tuple[str, tuple[str, ...]], None]] = {}
    for family, words in _lines(stream, skips):
        if len(words) == 4:
            found.setdefault(family, []).append(as_question(words))
        else:
            pairs.setdefault(family, {})[words[0], alternatives(words[1], words[0])] = None
        room -= 1 if len(words) == 4 else 2 * (len(pairs[family]) - 1)
        require(room >= 0, f"{stream.name} goes past the limit of {MAX_QUESTIONS:,} questions.")
    for family, own in pairs.items():
        found[family] = [(a, bs[0], c, ds) for (a, bs), (c, ds) in itertools.permutations(own, 2)]
    return found


def read_families(path: Path) -> dict[str, list[Question]]:
    found: dict[str, dict[str, list[Question]]] = {}
    room, skips = MAX_QUESTIONS, Skips()
    for file in files_under(path):
        with reading(file):
            for stream in open_streams(file):
                try:
                    for family, questions in _families(stream, skips, room).items():
                        own = found.setdefault(family, {}).setdefault(os.path.dirname(stream.name), [])
                        own += questions if questions != own else []  # One table may come in two formats.
                        room -= len(questions)
                except NoQuestions as error:
                    skips.add("file", stream.name, str(error))
    require(found or "file" not in skips.first, skips.first.get("file", ""))
    skips.report()
    named = {}
    for family, folders in found.items():
        for folder, questions in folders.items():
            # Families of one name in different folders are told apart by those.
            below = PurePath(folder).relative_to(os.path.commonpath(list(folders)))
            named["/".join([*below.parts, family])] = questions
    return named
