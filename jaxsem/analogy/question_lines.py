"""The lines of a file of questions: four words to a question, or two to one of BATS's pairs."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..core.errors import JaxsemError
from ..files.skips import Malformed, Skips
from ..files.streams import Stream, numbered_lines

MAX_LINE, SAMPLE_LINES, MAX_TITLE_LINES = 100_000, 50, 3
LAYOUTS = "A line holds a question of four words, as in `man woman king queen`, or a pair, as in `man woman`."
_FAMILY_COLUMN = re.compile(
    r"(type|category|family|relation|section|group|label)s?([ _]name)?", re.IGNORECASE
)
_WORD_COLUMN = re.compile(
    r"(word|w|term)[ _]?([1-4a-d]|one|two|three|four)?|[a-dxy][ _]?([*'12]|star|prime)?"
    r"|source|target|answer|expected|solution|gold",
    re.IGNORECASE,
)
_PLACES = {
    name: place
    for names in ("1234", "abcd", ("one", "two", "three", "four"))
    for place, name in enumerate(names)
} | {"source": 0}
_RATING = re.compile(r"[-+]?\d*(\.\d+|,\d\d?|\d)")  # 1,000 is a word


class NoQuestions(JaxsemError):
    """A file of another kind, which a folder of questions may hold beside them."""


class Line(NamedTuple):
    """Two or four words, and the family that a heading or a column gave them."""

    family: str | None
    words: list[str]


def _is_heading(line: str) -> bool:
    return line.lstrip('"').startswith(":")


def _fields(line: str) -> list[str]:
    """With tabs or commas between them, words can hold spaces. With spaces, they can hold commas."""
    if not re.search('[\t,;|"/]', line):
        return line.split()
    line = re.sub(r" */ +(?!/)| +/(?!\S*/)", "/", line)
    spaced = line.split()
    is_spaced = len(spaced) in (2, 4) and not all(
        word[-1] in ",;|" or after[0] in ",;|" for word, after in itertools.pairwise(spaced)
    )
    for separator in "\t;|,":
        quote = None if line.count('"') % 2 else '"'
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, quotechar=quote))
        fields = [field.strip() for field in cells if field.strip()]
        if len(fields) > 1 and (separator == "\t" or not is_spaced or len(fields) > len(spaced)):
            return fields
    return [word.strip('"') or word for word in spaced]


class Columns(NamedTuple):
    """Of the `width` fields of a line, those that are words, and the one that names the family."""

    width: int
    words: list[int]
    family: int | None = None

    def fields(self, line: str) -> list[str]:
        fields = _fields(line)
        # A tab may stand only between the two pairs, or be mixed with spaces in any other way.
        return line.split() if self.width == 4 != len(fields) else fields


def _is_header(fields: list[str], later: list[list[str]]) -> bool:
    def names_words(row: list[str], least: int) -> bool:
        return sum(map(bool, map(_WORD_COLUMN.fullmatch, row))) >= max(min(len(row), least), 2)

    has_family = any(map(_FAMILY_COLUMN.fullmatch, fields)) and (
        len(fields) in (3, 5, 6) or names_words(fields, 2)
    )
    is_named = names_words(fields, 4) and not any(names_words(row, 2) for row in later)
    return bool(later) and (has_family or is_named)


def _word_columns(names: list[str], body: list[list[str]]) -> list[int]:
    """In the order of a question. A column that the header does not name has the name ""."""
    named = [column for column, name in enumerate(names) if _WORD_COLUMN.fullmatch(name)]
    if len(named) in (2, 4):
        places = [
            _PLACES.get(re.sub(r"^(word|w|term)[ _]?", "", names[column].lower()), 3) for column in named
        ]
        return (
            [column for _, column in sorted(zip(places, named, strict=True))]
            if len(set(places)) == len(named)
            else named
        )
    words = [column for column, name in enumerate(names) if not _FAMILY_COLUMN.fullmatch(name)]
    is_numbered = (
        (len(words) not in (2, 4) or (any(names) and not names[0]))
        and words
        and all(row[words[0]].isdecimal() for row in body)
    )
    return words[1:] if is_numbered else words


def _columns(name: str, lines: list[str]) -> tuple[Columns, int]:
    """How to read the lines of a file that starts with these, and how many lines of title come first."""
    headings = [place for place, line in enumerate(lines) if _is_heading(line)]
    places = [place for place in range(len(lines)) if place not in headings]
    rows = {place: _fields(lines[place]) for place in places}
    if (
        headings
        or 2 * sum(len(lines[place].split()) == 4 > len(rows[place]) for place in places) > len(places) + 1
    ):
        rows = {place: row if len(row) == 4 else lines[place].split() for place, row in rows.items()}
    # A title can have as many words as a row, but then seldom has the rows' tabs or commas.
    shapes = {place: (len(row), bool(re.search("[\t,;|]", lines[place]))) for place, row in rows.items()}
    usual = max(reversed(shapes.values()), key=Counter(shapes.values()).__getitem__, default=(4, False))
    width = 4 if headings else usual[0]
    starts = [*headings[:1], *(place for place in places if shapes[place] == usual)]
    start, header = next((start for start in starts if start <= MAX_TITLE_LINES), 0), []
    for place in (place for place in (start - 1, start) if place in rows):
        if _is_header(rows[place], [rows[later] for later in places if later > place]):
            start, header = place + 1, rows[place]

    body = [row for place, row in rows.items() if place >= start and len(row) == width]
    names = ([""] * width + header)[-width:]
    family = next((column for column, each in enumerate(names) if _FAMILY_COLUMN.fullmatch(each)), None)
    words = _word_columns(names, body)
    for cells in ([row[column] for row in body] for column in words):
        if (
            cells
            and all(map(_RATING.fullmatch, cells))
            and not (len(words) in (2, 4) and all(map(str.isdecimal, cells)))
        ):
            raise NoQuestions(
                f"{name} holds ratings, as in {lines[-1]!r:.60}. {LAYOUTS} Rated pairs go to --similarity."
            )
    if len(words) not in (2, 4):
        # Lines of three words lack their answers, which may be in a file that would pass for pairs.
        error = JaxsemError if width in (3, 5) and len(body) > 1 else NoQuestions
        raise error(
            f"{name} has {width} words to a line, as in {lines[-1]!r:.60}. {LAYOUTS} A further "
            "column needs a header that calls it family."
        )
    return Columns(width, words, family), start


def _is_comment(line: str, tags: bool) -> bool:
    """`tags` says that the file's words can start with #."""
    return line.startswith("#") and not (tags and re.match(r"#\w", line))


def read_lines(stream: Stream, skips: Skips) -> Iterator[Line]:
    if "\0" in stream.preview() or re.match(r"\s*(\{\s*\"|\[\s*[\[{\"]|<[?!]|%PDF)", stream.preview()):
        raise NoQuestions(f"{stream.name} is JSON, markup or binary, and no list of questions. {LAYOUTS}")
    tags = bool(re.search(r"(?m)^(?!# )\S.*[\s,;|]#\w", stream.preview()))
    malformed, seen = Malformed("line", stream.name, skips), 0

    def kept() -> Iterator[tuple[int, str]]:
        for number, line in numbered_lines(stream.name, stream.text(), MAX_LINE):
            line = line.strip(" \t\n,;\ufeff")
            if not _is_comment(line, tags):
                yield from [(number, line)] if line.strip() else []
            elif re.match(r"#\w", line) and len(_fields(line)) in (2, 4):
                cause = f"{stream.name}, line {number}: took {line!r:.80} for a comment."
                skips.add("comment", stream.name, cause)

    lines = kept()
    first = list(itertools.islice(lines, SAMPLE_LINES))
    columns, start = _columns(stream.name, [line for _, line in first])
    for number, line in first[:start]:
        skips.add_title(stream.name, number, line)
    family = None
    for number, line in itertools.chain(first[start:], lines):
        if _is_heading(line):
            family = line.strip('":,; \t') or family
            continue
        fields, seen = columns.fields(line), seen + 1
        if len(fields) == columns.width:
            yield Line(
                family if columns.family is None else fields[columns.family],
                [fields[at] for at in columns.words],
            )
        else:
            cause = (
                f"{stream.name}, line {number}: expected {columns.width} words; got {line!r:.80}. {LAYOUTS}"
            )
            malformed.add(cause, seen)
    malformed.require_few(seen)
