"""The options of `align`."""

import os
from typing import TYPE_CHECKING

from ...core.options import Option, argument
from ...core.parsing import Dims, Several, as_given, whole_from
from ..options import LOADED, Asking, ByDimension, Idle, ModelTensor, Saving

if TYPE_CHECKING:
    from ...vectors.word_vectors import VectorSource


class TwoSets(ByDimension):
    other: Option["VectorSource", object] = argument(
        as_given, "The second set of vectors.", kw_only=False, metavar="VECTORS"
    )


class AlignOptions(Saving, Asking, TwoSets):
    dims: Option[Several[int], Dims | None] = ByDimension.varied(
        "dims",
        help="Cut the vectors to each of these dimensions, and compare them. A set that has fewer is used "
        "whole.",
        shown="3, 10, 30, 100, … and both widths",
    )
    other_tensor: Option[str, str | None] = ModelTensor.varied(
        "tensor", help="The tensor that holds the token embeddings, if the second set is a language model."
    )
    neighbours: Option[int, int] = Option(
        whole_from(1, 1000), "How many of each word's nearest neighbours to compare.", 50
    )

    def idle(self) -> Idle:
        is_loaded = not isinstance(self.other, str | os.PathLike)
        yield from ((name, reason) for name, reason in super().idle() if name != "encoding" or is_loaded)
        if is_loaded:
            yield "other_tensor", LOADED
