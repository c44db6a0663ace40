"""Words with known distances: on a line, a cycle, the globe or a tree."""

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import JaxsemError, require
from ..io.streams import only_stream, storable
from ..io.tables import Cells, Table, is_number, numbers, uncommented
from .factors import around

MOST_WORDS, MAX_LINE, EARTH_RADIUS = 4000, 10_000, 6371.0
COLUMNS = "position, angle, latitude with longitude, or parent."
MONTHS = "January February March April May June July August September October November December"
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


class Concept(NamedTuple):
    """`links` has the word that each is joined to in a picture, or −1, and `sketch` says which way is up."""

    words: list[str]
    unit: str
    distances: np.ndarray
    links: np.ndarray
    sketch: np.ndarray

    def among(self, kept: np.ndarray) -> "Concept":
        """A link to a word that is left out leads on to the next."""
        links, places = self.links.copy(), np.full(len(self.words) + 1, -1)
        places[kept] = np.arange(len(kept))
        for _ in range(len(self.words) - len(kept)):
            links = np.where((links >= 0) & (places[links] < 0), self.links[links], links)
        words, distances = [self.words[each] for each in kept], self.distances[np.ix_(kept, kept)]
        return Concept(words, self.unit, distances, places[links[kept]], self.sketch[kept])


def _previous(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values, kind="stable")
    return np.roll(order, 1)[np.argsort(order)]


def _line(words: list[str], position: np.ndarray, unit: str = "units of position") -> Concept:
    links, centred = _previous(position), position - position.mean()
    links[position.argmin()] = -1
    return Concept(words, unit, abs(position[:, None] - position), links, np.c_[centred, -abs(centred)])


def _cycle(words: list[str], angle: np.ndarray) -> Concept:
    turns, angle = np.radians(angle), angle % 360
    distances = around(abs(angle[:, None] - angle), 360)
    return Concept(words, "degrees", distances, _previous(angle), np.c_[np.sin(turns), np.cos(turns)])


def _globe(words: list[str], latitude: np.ndarray, longitude: np.ndarray) -> Concept:
    require(abs(latitude).max() <= 90, "A latitude must be from −90 to 90. Are the two columns swapped?")
    north, east = np.radians([latitude, longitude])
    points = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    distances = EARTH_RADIUS * np.arccos(np.clip(points @ points.T, -1, 1)) * (1 - np.eye(len(words)))
    return Concept(words, "km", distances, np.full(len(words), -1), np.c_[longitude, latitude])


def _tree(words: list[str], parents: list[str]) -> Concept:
    """Several roots count as the children of one."""
    places = {word.casefold(): place for place, word in enumerate(words)} | {"": -1}
    for word, parent in zip(words, parents, strict=True):
        require(parent.casefold() in places, f"The parent {parent!r} of {word!r} is not in the table.")
    links = np.array([places[parent.casefold()] for parent in parents])
    lineage = np.zeros((len(words), len(words)), np.float32)
    for place, row in enumerate(lineage):
        while place >= 0:
            require(not row[place], f"The parents form a cycle: {words[place]!r} is its own ancestor.")
            row[place], place = 1, links[place]
    depths = lineage.sum(1, dtype=float)
    distances = depths[:, None] + depths - 2 * lineage @ lineage.T
    return Concept(words, "edges", distances, links, np.zeros((len(words), 2)))


BUILT_IN = {
    "months": partial(_cycle, MONTHS.split(), np.arange(12) * 30.0),
    "weekdays": partial(_cycle, WEEKDAYS.split(), np.arange(7) * 360 / 7),
    "years": partial(_line, list(map(str, range(1900, 2020))), np.arange(120.0), "years"),
}
KINDS = {("position",): _line, ("angle",): _cycle, ("latitude", "longitude"): _globe, ("parent",): _tree}


def _read(path: str) -> Concept:
    def is_header(cells: Cells, _following: Cells) -> bool:
        return len(cells) > 1 and "word" in map(str.lower, cells)

    with only_stream(path) as stream:
        # The header shows the separator, where a row such as 1900,1 could be one number.
        beside = r'(?im)(?:^"?word"? *|[\w"] *(?=[\t;|,] *"?word\b))([\t;|,])'
        marks = re.findall(beside, stream.preview())
        table = Table(stream, uncommented(stream, MAX_LINE), is_header, *marks[:1])
        names = [name.lower() for name in table.names]
        kinds = [kind for kind in KINDS if set(kind) <= set(names)]
        if "word" not in names or len(kinds) != 1:
            table.refuse("is no concept", f"Its header must name the column word, and just one of {COLUMNS}")
        columns, rows = [names.index(name) for name in ("word", *kinds[0])], dict[str, Cells]()
        is_tree = kinds[0] == ("parent",)
        for number, cells in table.rows:
            word, *values = ("".join(cells[at : at + 1]) for at in columns)
            where = f"{stream.name}, line {number}"
            is_sound = is_tree or (all(map(is_number, values)) and np.isfinite(numbers(values)).all())
            expected = f"a word and its {' and '.join(kinds[0])}; got {table.separator.join(cells)!r:.80}"
            require(word and is_sound and len(cells) <= len(names), f"{where}: expected {expected}.")
            require(word.casefold() not in rows, f"{where}: the word {word!r} appears twice. Keep one.")
            require(len(rows) < MOST_WORDS, f"{stream.name} goes past the limit of {MOST_WORDS:,} words.")
            rows[word.casefold()] = [word, *values]
    require(rows, f"{path} holds no words.")
    words, *parts = map(list, zip(*rows.values(), strict=True))
    try:
        return KINDS[kinds[0]](words, *(parts if is_tree else map(numbers, parts)))  # type: ignore[operator]
    except JaxsemError as error:
        raise JaxsemError(f"{path}: {error}") from None


def read_concepts(sources: tuple[str, ...]) -> dict[str, Concept]:
    """By names that can serve as those of files. A built-in name goes before a file's."""
    concepts = {}
    for source in sources:
        known = BUILT_IN.get(source.lower())
        remedy = f"The concept {source} is no file, and none of {', '.join(BUILT_IN)}."
        require(known or Path(source).expanduser().exists(), remedy)
        name = source.lower() if known else re.sub(r"\W+", "-", storable(Path(source).name.split(".")[0]))
        require(name and name not in concepts, f"Each concept needs a name of its own. Rename {source}.")
        concepts[name] = known() if known else _read(source)
    return concepts
