"""Takes the questions' own pairs out of a corpus: their cells in the counts, or their sentences."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from ..core.choices import Target
from ..core.options import UnusedOptions
from ..linalg.operator import FullOperator
from ..linalg.targets import from_ratio
from ..text.counts import Counts
from .inputs import TargetShape
from .samples import DocumentSamples, Samples


@dataclass(frozen=True)
class PruneOptions:
    """Says what is pruned before the questions are asked again.

    Args:
        prune_family: Remove the questions' own word pairs from the corpus, and score again. each removes one
            family at a time, and all every family at once.
        prune_by: cells changes the pruned pairs' counts. sentences deletes each sentence with both words of a
            pair, while a control deletes as many tokens of random sentences.
        prune_to: zero removes a pruned cell's count. independent sets its M to 1.
    """

    prune_family: Literal["each", "all"] | None = None
    prune_by: Literal["cells", "sentences"] = "cells"
    prune_to: Literal["zero", "independent"] = "zero"

    @property
    def deletes_sentences(self) -> bool:
        return self.prune_family is not None and self.prune_by == "sentences"

    def unused_options(self) -> UnusedOptions:
        if self.prune_family is None:
            return dict.fromkeys(["prune_by", "prune_to"], "without prune_family")
        return {"prune_to": "on sentences: it applies to cells"} if self.deletes_sentences else {}


class Pruning(NamedTuple):
    """Holds some `pairs` of word indices to remove, and the `families` to score without them.

    Attributes:
        sentences: those of the whole corpus that hold any of the pairs, if sentences are deleted.
    """

    pairs: np.ndarray
    families: np.ndarray
    sentences: np.ndarray | None = None


def prunings_of(
    options: PruneOptions, pairs: list[np.ndarray], families: np.ndarray, samples: Samples
) -> list[Pruning]:
    """Return what to prune, from the `pairs` of every family and the `families` that have questions."""
    if options.prune_family == "all":
        prunings = [Pruning(np.concatenate(pairs), families)]
    else:
        prunings = [Pruning(pairs[family], family[None]) for family in families]
    if not (options.deletes_sentences and isinstance(samples, DocumentSamples)):
        return prunings
    holding = samples.documents.segments_holding([pruning.pairs for pruning in prunings])
    return [pruning._replace(sentences=held) for pruning, held in zip(prunings, holding, strict=True)]


def _mask_of(pairs: np.ndarray, counts: Counts) -> sparse.csr_array:
    both_orders = np.concatenate([pairs, pairs[:, ::-1]]).astype(np.int32)
    return sparse.csr_array((np.ones(len(both_orders), bool), tuple(both_orders.T)), counts.matrix.shape)


def without_cells(counts: Counts, pairs: np.ndarray) -> Counts:
    """Return the counts in which these pairs of word indices never occur."""
    return counts._with_matrix(counts.matrix - counts.matrix.multiply(_mask_of(pairs, counts)))


def pruned_target(
    counts: Counts, shape: TargetShape, target: Target, pairs: np.ndarray, prune_to: str
) -> FullOperator:
    """Return the target in which the cells of these pairs are pruned."""
    if prune_to == "zero":
        return shape.build(without_cells(counts, pairs), target)
    independent = from_ratio(target, 1 / shape.shift if target == "ppmi" else 1.0, shape.epsilon)
    return shape.build(counts, target).with_cells(_mask_of(pairs, counts), float(independent))
