"""Read concepts from tables, as people publish them."""

import itertools
import re
import unicodedata
from pathlib import Path

import numpy as np

from ..errors import JaxsemError, require, warn
from ..io.cells import Column, are_dates, is_missing, read_dates, read_degrees, read_numbers
from ..io.streams import Stream, only_stream, storable
from ..io.tables import RowCells, TextTable, table_under_header, uncommented
from .concepts import BUILT_IN, Concept, on_cycle, on_globe, on_line, on_tree

MOST_WORDS = 4000
MAX_LINE = 10_000

# The names of the columns that give the places, by their role. The first rank that a table has decides, so
# that a column of years beside latitude and longitude is ignored.
_LATITUDE = r"(\w+ )*lat(itude)?( \w+)?"
_LONGITUDE = r"(\w+ )*(lon|lng|long|longitude)( (dd|d|deg|degrees))?"
_DATE = r"(\w+ )*date|date( \w+)*|time|datetime|timestamp"
PLACE_NAMES = (
    {role: role for role in ("position", "angle", "latitude", "longitude", "parent")},
    {
        "position": "pos",
        "angle": "angle (in )?deg(rees)?",
        "latitude": _LATITUDE,
        "longitude": _LONGITUDE,
        "parent": r"parent \w+|hypernym|broader|superclass",
    },
    {"position": _DATE},
    {"position": r"(\w+ )*year|year( \w+)*"},
    {"position": r"value|distance( \w+)*", "angle": "degrees|hue|bearing|azimuth", "parent": "category"},
)
SHAPES = (["position"], ["angle"], ["latitude", "longitude"], ["parent"])
# The names of the column of words, likewise by rank.
WORD_NAMES = (
    "words?",
    "child|hyponym|narrower",
    "name|term|token",
    "label|title|node|item|event|(city|town|place)( name)?",
    r"\w+ name",
)
HEADER_REMEDY = (
    "Its header must name a column of words, such as word or name, and just one of position, date, angle, "
    "latitude with longitude, or parent."
)
_HEMISPHERES = ({"N"}, {"S"}, {"N", "S"}, {"E"}, {"W"}, {"E", "W"})
_is_summary = re.compile(r"(?i)(grand )?totals?:?").fullmatch
NumberedRows = dict[int, RowCells]


def read_concepts(sources: tuple[str, ...]) -> dict[str, Concept]:
    """Return the concepts under names that suit files. A built-in name goes before a file's."""
    concepts = {}
    for source in sources:
        known = BUILT_IN.get(source.lower())
        remedy = f"The concept {source} is no file, and none of {', '.join(BUILT_IN)}."
        require(known or Path(source).expanduser().exists(), remedy)
        name = source.lower() if known else re.sub(r"\W+", "-", storable(Path(source).name.split(".")[0]))
        require(name and name not in concepts, f"Each concept needs a name of its own. Rename {source}.")
        concepts[name] = known() if known else _read(source)
    return concepts


def _read(path: str) -> Concept:
    with only_stream(path) as stream:
        table = table_under_header(stream, uncommented(stream, MAX_LINE), _header_rank)
        places = _place_columns(table.names)[1]
        place_columns = list(dict.fromkeys(at for columns in places.values() for at in columns))
        if list(places) not in SHAPES or len(place_columns) != len(places):
            table.refuse("is no concept", HEADER_REMEDY)
        word_column = _word_column(table, place_columns)
        rows = _rows(stream, table, word_column, place_columns, needs_place="parent" not in places)
        require(rows, f"{stream.name} holds no words with a place.")
        try:
            concept = _build(table, list(places), place_columns, rows)
        except JaxsemError as error:
            separator = ", " if str(error).startswith("line ") else ": "
            raise JaxsemError(f"{stream.name}{separator}{error}") from None
    conflicts = {word: f"{stream.name}, {error}" for word, error in concept.conflicts.items()}
    columns = ", ".join(table.title(at) for at in (word_column, *place_columns))
    return concept._replace(columns=columns, conflicts=conflicts)


def _named(names: RowCells, pattern: str) -> list[int]:
    """Return the columns whose name matches, whatever its case, its punctuation and its unit in brackets."""
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*\)|\[.*\]", " ", name) for name in names)
    plain = (" ".join(re.findall(r"[^\W_]+", name.lower())) for name in spaced)
    return [at for at, name in enumerate(plain) if re.fullmatch(pattern, name)]


def _place_columns(names: RowCells) -> tuple[int, dict[str, list[int]]]:
    """Return the best rank among the names of places, and the columns that it gives each role."""
    for rank, patterns in enumerate(PLACE_NAMES):
        roles = {role: columns for role, pattern in patterns.items() if (columns := _named(names, pattern))}
        if roles.keys() & {"latitude", "longitude"}:
            # One of the two may be spelt out, and the other not.
            latitude = roles.pop("latitude", _named(names, _LATITUDE))
            longitude = roles.pop("longitude", _named(names, _LONGITUDE))
            if latitude and longitude:
                roles |= {"latitude": latitude, "longitude": longitude}
        if roles:
            return rank, roles
    return len(PLACE_NAMES), {}


def _header_rank(cells: RowCells) -> int | None:
    rank, places = _place_columns(cells)
    return rank if places else None


def _word_column(table: TextTable, place_columns: list[int]) -> int:
    """Choose the column by its name, or else as the only other one with text."""
    others = set(range(len(table.names))) - set(place_columns)
    by_name = (_named(table.names, pattern) for pattern in WORD_NAMES)
    for columns in itertools.chain(by_name, [table.textual, sorted(others)]):
        if candidates := [at for at in columns if at in others]:
            if len(candidates) > 1:
                titles = " or ".join(map(table.title, candidates))
                table.refuse(f"could have its words in {titles}", "Give one of them the name word.")
            return candidates[0]
    table.refuse("is no concept", HEADER_REMEDY)


def _rows(
    stream: Stream, table: TextTable, word_column: int, place_columns: list[int], needs_place: bool
) -> NumberedRows:
    """Return each distinct row under its line's number: its word, its place, and in a tree any id."""
    id_columns = [] if needs_place else _named(table.names, r"((?!parent)\w+ )?id")[:1]
    # Some tables keep each hemisphere in a column of its own, after its number.
    with_hemisphere = [at for at in place_columns if {*map(str.upper, table.column(at + 1))} in _HEMISPHERES]
    lines: dict[tuple[str, ...], int] = {}
    words = set()
    for number, cells in table.rows:
        # Tables that were joined repeat the header, and an empty row may keep its number.
        if cells == table.header or (word_column and len(cells) == 1 and cells[0].isdecimal()):
            continue
        if cells[0].startswith("```"):
            stream.skip_line("code fence", number, cells[0])
            continue
        where = f"{stream.name}, line {number}"
        problem = f"has more cells than the header. Put a cell that holds {table.separator!r} in quotes"
        require(len(cells) <= len(table.names), f"{where} {problem}.")
        cells = cells + [""] * (len(table.names) + 1 - len(cells))
        word = _plain_word(cells[word_column])
        if not word or (needs_place and any(is_missing(cells[at]) for at in place_columns)):
            lack = f"{word!r:.60} has no place" if word else "it has no word"
            stream.skips.add("row", stream.name, f"{where}: {lack}.")
            continue
        place = [
            cells[at] + cells[at + 1] if needs_place and at in with_hemisphere else cells[at]
            for at in place_columns
        ]
        lines.setdefault((word, *place, *(cells[at] for at in id_columns)), number)
        words.add(word.casefold())
        require(len(words) <= MOST_WORDS, f"{stream.name} goes past the limit of {MOST_WORDS:,} words.")
    last_row = next(reversed(lines), None)
    if needs_place and last_row and _is_summary(last_row[0]):
        stream.skip_line("summary row", lines.pop(last_row), last_row[0])
    return {number: list(row) for row, number in lines.items()}


def _plain_word(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _column(rows: NumberedRows, at: int) -> Column:
    return {number: row[at] for number, row in rows.items()}


def _build(table: TextTable, roles: list[str], place_columns: list[int], rows: NumberedRows) -> Concept:
    if roles == ["parent"]:
        return _tree(table.name, rows)
    first = _column(rows, 1)
    if roles == ["position"]:
        positions, unit = _positions(first, table.title(place_columns[0]), table.separator)
        words, places, conflicts = _without_repeats(rows, positions[:, None])
        concept = on_line(words, places[:, 0], unit)
    elif roles == ["angle"]:
        name = table.title(place_columns[0])
        require(not re.search(r"(?i)\brad", name), f"The column {name} must be in degrees, not in radians.")
        words, places, conflicts = _without_repeats(rows, read_degrees(first)[:, None] % 360)
        concept = on_cycle(words, places[:, 0])
    else:
        degrees = np.c_[read_degrees(first, "NS"), read_degrees(_column(rows, 2), "EW")]
        words, places, conflicts = _without_repeats(rows, degrees)
        concept = on_globe(words, places[:, 0], places[:, 1])
    return concept._replace(conflicts=conflicts)


def _positions(column: Column, name: str, separator: str) -> tuple[np.ndarray, str]:
    """Return the positions on a line, and their unit."""
    is_compact = _named([name], _DATE) and all(re.fullmatch(r"\d{8}", cell) for cell in column.values())
    if is_compact or are_dates(column):
        return read_dates(column), "days"
    unit = "years" if _named([name], ".*year.*") else "units of position"
    return read_numbers(column, separator), unit


def _without_repeats(rows: NumberedRows, places: np.ndarray) -> tuple[list[str], np.ndarray, dict[str, str]]:
    """Return each word once, its first place, and the error for each word that has another place too."""
    lines = list(rows)
    words = [row[0] for row in rows.values()]
    first_indices: dict[str, int] = {}
    conflicts: dict[str, str] = {}
    for index, word in enumerate(words):
        first = first_indices.setdefault(word.casefold(), index)
        if (places[first] != places[index]).any():
            problem = f"the word {word!r} appears twice, and has another place in line {lines[first]}"
            conflicts.setdefault(words[first], f"line {lines[index]}: {problem}. Keep one.")
    kept = list(first_indices.values())
    return [words[index] for index in kept], places[kept], conflicts


def _tree(file: str, rows: NumberedRows) -> Concept:
    """Make the tree. If no row is that of a root, the parents that have no row are the roots."""
    known = dict.fromkeys(row[0].casefold() for row in rows.values())
    parents = _parents(rows)
    roots: dict[str, str] = {}
    has_root = not all(parents.values())
    for number, parent in parents.items():
        if parent and parent.casefold() not in known:
            # Beside a root that has its row, such a parent is more likely misspelt.
            problem = f"The parent {parent!r} of {rows[number][0]!r} is not in the table"
            require(not has_root, f"line {number}: {problem}. Correct it, or give it a row.")
            roots.setdefault(parent.casefold(), parent)
    require(len(known) + len(roots) <= MOST_WORDS, f"It goes past the limit of {MOST_WORDS:,} words.")
    if len(roots) > 1:
        listed = ", ".join(roots.values())
        warn(f"{file}: took {len(roots):,} parents that have no row for roots. Check them: {listed:.300}.")

    indices = {word: index for index, word in enumerate([*known, *roots])}
    links = np.array([[indices.get(parent.casefold(), -1)] for parent in parents.values()])
    words, links, conflicts = _without_repeats(rows, links)
    if conflicts:  # A second parent would change the distances of other words too.
        raise JaxsemError(next(iter(conflicts.values())))
    return on_tree([*words, *roots.values()], np.r_[links[:, 0], np.full(len(roots), -1)])


def _parents(rows: NumberedRows) -> Column:
    """Return the word of each row's parent, which the table may give by its id. A root's is empty."""
    words = {row[0].casefold() for row in rows.values()}
    given = {number: _plain_word(row[1]) for number, row in rows.items()}
    # pandas writes 3.0 for 3 in a column that has an empty cell.
    ids = {number: parent.removesuffix(".0") for number, parent in given.items()}
    words_by_id = {row[2].removesuffix(".0"): row[0] for row in rows.values() if len(row) > 2 and row[2]}
    known_ids = sum(label in words_by_id for label in ids.values())
    known_words = sum(label.casefold() in words for label in given.values())
    if known_ids > known_words:
        words_by_id = {"0": "", "-1": ""} | words_by_id
        given = {number: words_by_id.get(label, label) for number, label in ids.items()}

    def is_root(word: str, parent: str) -> bool:
        return parent == word or bool(is_missing(parent) and parent not in words)

    return {
        number: "" if is_root(rows[number][0].casefold(), parent.casefold()) else parent
        for number, parent in given.items()
    }
