"""Statements about smaller corpora, and about corpora from which something was deleted."""

from collections.abc import Iterator
from functools import partial

import xarray as xr
from scipy import stats

import jaxsem

from ..run import Run
from .claim import SAME, Claim, at_least, at_most
from .estimates import Estimate, largest, of_means

SETS = 4


def claims(run: Run) -> Iterator[Claim]:
    if not run.corpus:
        return
    if not run.corpus.endswith(".npz"):  # Counts have no documents and no sentences.
        yield from _thinning(run)
        yield from _sentences(run)
    yield from _months(run)


def _on_sets(run: Run, shares: list[int]) -> partial[xr.Dataset]:
    """Return `analyze` on sets that each hold one of so many equal `shares` of the corpus."""
    return partial(
        jaxsem.analyze,
        run.corpus,
        run.questions,
        target="pmi",
        vocab=run.counts.size,
        tokens=[run.counts.settings["tokens"] // share for share in shares],
        realizations=SETS,
        progress=False,
    )


def _thinning(run: Run) -> Iterator[Claim]:
    result = _on_sets(run, run.size([16, 8, 4, 2], [2]))(dims=run.size([30, 100, 300], [3, 10, 30]))
    summary = jaxsem.summarize(result)
    gaps = abs(summary["overall_accuracy_thinned_mean"] - summary["overall_accuracy_mean"])

    def largest_gap(dims: list[int]) -> Estimate:
        columns = gaps, summary["overall_accuracy_se"], summary["overall_accuracy_count"]
        return largest(*(column.isel(dim=dims) for column in columns))

    yield at_most(
        "Independent pairs predict the learning curve of real documents, at K = 30 and 100.",
        "The largest gap between their accuracies, from a sixteenth to a half of the corpus.",
        "`analyze`",
        largest_gap([0, 1]),
        0.04,
    )
    yield at_most("They do so at K = 300 too.", SAME, "`analyze`", largest_gap([2]), 0.04)


def _sentences(run: Run) -> Iterator[Claim]:
    prune = partial(_on_sets(run, [SETS]), dims=run.size(100, [3, 10, 30]), prune_family="all")
    sentences = prune(prune_by="sentences").isel(dim=-1).squeeze()
    cells = prune(prune_by="cells").isel(dim=-1).squeeze()
    pruned = sentences["overall_accuracy_pruned"]
    control = sentences["overall_accuracy_control"]
    yield at_least(
        "Analogies survive the deletion of the sentences that hold their pairs.",
        "The accuracy without them divided by the control's, at K = 100 in four quarters of the corpus.",
        "Chiang et al., in K25 §9",
        of_means(xr.merge([pruned, control]), lambda means: means[pruned.name] / means[control.name]),
        0.8,
    )
    others = {
        "deleting as many tokens of random sentences": control,
        "removing the pairs' cells from the counts": cells["overall_accuracy_pruned"],
    }
    for place, (name, accuracy) in enumerate(others.items()):
        losses = (accuracy - pruned).values
        yield at_least(
            f"Deleting those sentences costs more than {name}.",
            SAME if place else "The mean paired difference of the accuracies.",
            "`analyze`",
            Estimate(losses.mean(), stats.sem(losses), SETS),
            0,
        )


def _months(run: Run) -> Iterator[Claim]:
    size = {} if str(run.corpus).endswith(".npz") else {"vocab": run.counts.size}
    geometry = partial(jaxsem.geometry, run.corpus, dim=run.size(100, 10), progress=False, **size)
    whole = geometry().squeeze()
    pruned = geometry(prune_within=True).squeeze()
    # The spread of the ratio over disjoint parts of the corpus gives its error on the whole.
    on_parts = partial(geometry, tokens=run.counts.settings["tokens"] // SETS, realizations=SETS)
    ratios = on_parts(prune_within=True)["correlation"] / on_parts()["correlation"]
    kept = float(pruned["correlation"] / whole["correlation"])
    yield at_least(
        "The months keep their shape without their own co-occurrences.",
        "The correlation with the cycle's kernel after pruning, divided by that before, at K = 100.",
        "`geometry`",
        Estimate(kept, stats.sem(ratios.values.ravel()), SETS),
        0.8,
    )
    yield at_most(
        "Without those, they form a cycle, and not just a line.",
        "The larger of the p-values against shuffles and against the best open line.",
        "`geometry`",
        max(pruned["concept_p_value"], pruned["cycle_p_value"]),
        0.05,
    )
