"""The options of `attributes`."""

import os
from typing import TYPE_CHECKING

from ...core.options import Option, argument
from ...core.parsing import as_given
from ...errors import require, whole
from ...text.rules import Rules
from ..options import COUNTS_OR_CORPUS, LOADED, VECTORS, Asking, Idle, ModelTensor, Saving, Seeded, TextInput

if TYPE_CHECKING:
    from ...vectors.word_vectors import VectorSource


class AttributesOptions(Saving, Asking, TextInput, Seeded, ModelTensor):
    source: Option[object, object] = argument(
        as_given,
        f"{COUNTS_OR_CORPUS} The model is fitted to these counts.",
        kw_only=False,
        default=None,
        in_python="Or `Counts`.",
        words=-1,
        metavar="[INPUT]",
    )
    vectors: Option["VectorSource", object] = Option(
        as_given, VECTORS, shown="spectral vectors of INPUT's PMI", metavar="VECTORS", recorded=False
    )
    restrict: Option[int, int | None] = Option(
        whole, "Use only this many words, from the start of the vectors."
    )
    dim: Option[int, int | None] = Option(
        whole,
        "How many attributes to look for. Only those that every start finds are shown.",
        shown="100, or as many as the vectors hold",
    )

    def validate(self) -> None:
        super().validate()
        require(
            self.source is not None or self.vectors is not None,
            "Give counts or a corpus, or vectors, or both.",
        )
        if self.source is None:
            # These two then apply to the vectors.
            rules = tuple(name for name in Rules.declared if name not in ("encoding", "casing"))
            self.refuse(rules, "applies to a corpus, and only vectors were given.")

    def idle(self) -> Idle:
        yield from super().idle()
        if self.vectors is None:
            yield "restrict", "without vectors"
        elif self.source is None and not isinstance(self.vectors, str | os.PathLike):
            yield "encoding", LOADED
