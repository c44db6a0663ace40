"""The rules that turn text into counts. They are stored with the counts."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.errors import one_of, whole

CHOICES = {
    "weighting": ("even", "linear", "harmonic"),
    "tokenizer": ("letters", "whitespace"),
    "unknown": ("drop", "gap"),
    "document": ("auto", "file"),
    "format": ("auto", "text", "wikiextractor", "jsonl", "parquet", "mediawiki"),
}
MAX_WINDOW = 1000


@dataclass(frozen=True)
class Rules:
    """See `count` for what each one means."""

    window: int = 5
    weighting: str = "even"
    tokenizer: str = "letters"
    unknown: str = "drop"
    document: str = "auto"
    format: str = "auto"
    text_field: str = "text"
    encoding: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "window", whole("window", self.window, 1, MAX_WINDOW))
        for name, choices in CHOICES.items():
            object.__setattr__(self, name, one_of(name, getattr(self, name), choices))

    def weights(self) -> tuple[np.ndarray, int]:
        """The weight of each distance, as numerators and a denominator.

        Whole numerators add up exactly in any order. Harmonic ones are whole up to a distance of 16.
        """
        distances = np.arange(1, self.window + 1)
        if self.weighting == "even":
            return np.ones(self.window, np.int64), 1
        if self.weighting == "linear":
            return self.window + 1 - distances, self.window
        denominator = math.lcm(*range(1, min(self.window, 16) + 1))
        return denominator / distances, denominator
