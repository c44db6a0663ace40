"""A concept is a set of words with known distances: on a line, a cycle, the globe or a tree."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import require
from .factors import around

EARTH_RADIUS = 6371.0
MONTHS = "January February March April May June July August September October November December"
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


class Concept(NamedTuple):
    """A concept holds words and their distances.

    `links` has the word that each is joined to in a picture, or −1, and `sketch` says which way is up. Only a
    cycle has `angles`. From a table, `columns` names those that were read, and `conflicts` has the error
    for each word that it puts in two places.
    """

    words: list[str]
    unit: str
    distances: np.ndarray
    links: np.ndarray
    sketch: np.ndarray
    angles: np.ndarray | None = None
    columns: str = ""
    conflicts: Mapping[str, str] = {}

    def among(self, kept: np.ndarray) -> "Concept":
        """Return the concept on the `kept` words. A link to a word that is left out leads on to the next."""
        links = self.links.copy()
        places = np.full(len(self.words) + 1, -1)
        places[kept] = np.arange(len(kept))
        for _ in range(len(self.words) - len(kept)):
            links = np.where((links >= 0) & (places[links] < 0), self.links[links], links)
        return self._replace(
            words=[self.words[index] for index in kept],
            distances=self.distances[np.ix_(kept, kept)],
            links=places[links[kept]],
            sketch=self.sketch[kept],
            angles=None if self.angles is None else self.angles[kept],
        )


def _previous(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values, kind="stable")
    return np.roll(order, 1)[np.argsort(order)]


def on_line(words: list[str], position: np.ndarray, unit: str = "units of position") -> Concept:
    links = _previous(position)
    centred = position - position.mean()
    links[position.argmin()] = -1
    return Concept(words, unit, abs(position[:, None] - position), links, np.c_[centred, -abs(centred)])


def on_cycle(words: list[str], angle: np.ndarray) -> Concept:
    turns = np.radians(angle)
    angle = angle % 360
    distances = around(abs(angle[:, None] - angle), 360)
    sketch = np.c_[np.sin(turns), np.cos(turns)]
    return Concept(words, "degrees", distances, _previous(angle), sketch, angle)


def on_globe(words: list[str], latitude: np.ndarray, longitude: np.ndarray) -> Concept:
    require(abs(latitude).max() <= 90, "A latitude must be from −90 to 90. Are the two columns swapped?")
    require(abs(longitude).max() <= 360, "A longitude must be from −360 to 360. Give it in degrees.")
    north, east = np.radians([latitude, longitude])
    points = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    distances = EARTH_RADIUS * np.arccos(np.clip(points @ points.T, -1, 1)) * (1 - np.eye(len(words)))
    return Concept(words, "km", distances, np.full(len(words), -1), np.c_[longitude, latitude])


def on_tree(words: list[str], links: np.ndarray) -> Concept:
    """Make the tree in which `links` has each word's parent, or −1. Several roots are the children of one."""
    lineage = np.zeros((len(words), len(words)), np.float32)
    for place, row in enumerate(lineage):
        while place >= 0:
            require(not row[place], f"The parents form a cycle: {words[place]!r} is its own ancestor.")
            row[place], place = 1, links[place]
    depths = lineage.sum(1, dtype=float)
    distances = depths[:, None] + depths - 2 * lineage @ lineage.T
    return Concept(words, "edges", distances, links, np.zeros((len(words), 2)))


BUILT_IN = {
    "months": partial(on_cycle, MONTHS.split(), np.arange(12) * 30.0),
    "weekdays": partial(on_cycle, WEEKDAYS.split(), np.arange(7) * 360 / 7),
    "years": partial(on_line, list(map(str, range(1900, 2020))), np.arange(120.0), "years"),
}
