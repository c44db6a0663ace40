"""What the experiments of one run share: its options, and results that several of them use."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any, Final, TypeVar

import xarray as xr

import jaxsem

from .style import as_text

T = TypeVar("T")
PROTOCOLS: Final = "cosadd", "nearest"


@dataclass(eq=False)
class Run:
    """`quick` shrinks every experiment until it only shows that the code works.

    Then most of the time goes to compiling, so quick sizes are chosen to let experiments share programs.
    A run is hashed by its identity, so that a figure's `measure` can be cached for the claims.
    """

    quick: bool = False
    corpus: str | None = None
    questions: str = "google"
    language_model: str | None = None

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @property
    def d(self) -> int:
        """Return the paper's usual number of attributes."""
        return self.size(8, 5)

    def sweep(self, realizations: int, **options: Any) -> xr.Dataset:
        options = {"attributes": self.d, "noise": 0} | options
        return jaxsem.sweep(
            realizations=self.size(realizations, min(realizations, 2)), progress=False, **options
        )

    @cached_property
    def counts(self) -> Any:
        """Count the paper's 10,000 words, with window 5."""
        if str(self.corpus).endswith(".npz"):
            return jaxsem.Counts.load(str(self.corpus))
        return jaxsem.count(self.corpus, vocab=self.size(10_000, 250))

    def analyze(self, **options: Any) -> xr.Dataset:
        return jaxsem.analyze(self.counts, self.questions, progress=False, **options)

    @cached_property
    def text(self) -> dict[str, xr.Dataset]:
        """Analyze both targets, under both protocols."""
        dims = self.size([1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000], [3, 10, 30])
        return {protocol: self.analyze(dims=dims, protocol=protocol) for protocol in PROTOCOLS}

    def pruned(self, protocol: str) -> dict[str, xr.Dataset]:
        """Return the analyses without each family's pairs, and without those of all families."""
        dims = self.size([2, 5, 10, 20, 30, 50, 100, 200, 300], [3, 10, 30])
        analyze = partial(self.analyze, target="pmi", dims=dims, protocol=protocol)
        return {how: analyze(prune_family=how) for how in ("each", "all")}

    @cached_property
    def pruned_text(self) -> dict[str, xr.Dataset]:
        return self.pruned("cosadd")

    @cached_property
    def cspmi(self) -> xr.Dataset:
        """Analyze the csPMI with skip-gram vectors, which the theorem is about."""
        return jaxsem.cspmi(self.counts, self.questions, vectors=self.vectors["sgns"], progress=False)

    @cached_property
    def vectors(self) -> dict[str, Any]:
        """Embed the same counts by all five methods."""
        methods: Final = "spectral", "l2", "sgns", "qwem", "glove"
        dim = self.size(100, 10)
        short: dict[str, Any] = self.size({}, {"optimizer": "adam", "steps": 3})
        return {
            method: jaxsem.embed(
                self.counts, method=method, dim=dim, progress=False, **({} if method == "spectral" else short)
            )
            for method in methods
        }

    @cached_property
    def token_vectors(self) -> jaxsem.WordVectors:
        return jaxsem.WordVectors.load(str(self.language_model))

    @property
    def language_model_name(self) -> str:
        return as_text(PurePath(str(self.language_model)).name)

    def text_scores(self) -> xr.Dataset:
        parts = [result[["correct", "answered"]] for result in self.text.values()]
        return xr.concat(parts, xr.DataArray(list(self.text), dims="protocol", name="protocol"))
