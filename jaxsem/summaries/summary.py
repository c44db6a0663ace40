"""Summarizes a result by its means, and a sweep also by its turning points."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import xarray as xr

from ..core.parsing import fraction
from ..errors import refuse_unused, require, require_type
from ..io.results import caveats_of, with_options
from ..io.upgrades import upgraded
from ..montecarlo.moments import STATISTICS
from ..montecarlo.table import STOPPED_AT
from ..simulation.emergence import CURVES, HISTOGRAM, HISTOGRAM_AXES, PEAK, Turns, histograms, medians
from .learning_curve import EMERGENCE_LEVEL, text_summary, text_trials, with_corpus_size
from .means import (
    UNIT,
    all_statistics,
    independent_units,
    paired_differences,
    share_interval,
    without_selected_means,
)
from .recorded import GridOptions, along, kept_words, options_as, trial_counts, trial_variables, unit_count


@dataclass(frozen=True)
class Levels:
    """Holds the shares of a curve's peak at which analogies count as emerged and as broken down."""

    emergence_level: float
    breakdown_level: float


def summarize(
    result: xr.Dataset,
    *,
    reference: Mapping[str, object] | None = None,
    emergence_level: float | None = None,
    breakdown_level: float | None = None,
) -> xr.Dataset:
    """Reduce the trials of a result to means and standard errors, and find the turning points.

    The noise seeds of a realization are averaged first, so the standard error is across realizations. With
    one realization, it is across noise seeds, and under the sampler "sobol" across its scrambles. An
    error from 16 scrambles is uncertain, so `accuracy_low` and `accuracy_high` then give a 95% interval.

    The means of `sweep` and `monte_carlo` leave out realizations with a value that is not finite, and
    `NAME_count` says how many remain. A mean that would leave out over 2% is NaN, since the rest are no fair
    sample. Only a trial that had no question to ask does not count toward those 2%.

    A sweep also gets the median realization's turning points, each with a 95% interval from `NAME_low` to
    `NAME_high`:

    - `emergence` is the first K at which the accuracy reaches 90% of its peak. It is NaN if half of the
      realizations stay at chance, or if the curves leave it open.
    - `breakdown` is the first K past the peak at which the accuracy falls below half of it. It is infinite if
      half of the realizations never fall that far, and NaN in the same cases.
    - `never_broke_down` and `never_above_chance` count the realizations that are surely of those two kinds.
    - `peak_accuracy` is the highest mean accuracy. A curve with a low peak emerges early and learns little.

    The curves leave a turning point open where it, or their peak, may lie at a K that was not scored.

    With the prefix `attribute_`, the same names give them for each attribute.

    For `analyze`, a standard error is across sets of documents, while `accuracy_low` and `accuracy_high` are
    the mean of the sets' 95% intervals over pairs. Its turning points are those of each family's mean curve,
    and with the prefix `overall_` of all questions:

    - `emergence` is the first K that was scored at which the curve reaches 90% of `peak_accuracy`. If
      `peak_dim` is the last K, the curve may still rise, and the true emergence may be later.
    - `half_tokens` is the size of corpus at which the curve reaches half of its best accuracy. It is
      interpolated between the sizes `half_tokens_low` and `half_tokens_high`, and NaN below the smallest.
    - `pruning_effect` is the paired change of accuracy by pruning, against the control if there is one.

    Args:
        result: What `sweep`, `compare`, `monte_carlo` or `analyze` returned, or a slice of that.
        reference: A point to compare with, such as `{"asymmetry": 1}`. It adds `NAME_difference_mean`, `_se`
            and `_count`, for the difference from that point within each realization. Points share their
            random draws, so this paired error is smaller than their own errors suggest.
        emergence_level: The share of the peak that counts as emerged. By default, that of the study.
        breakdown_level: The share of the peak that counts as broken down. By default, that of the study.

    Returns:
        A dataset with `NAME_mean`, `NAME_se` and `NAME_count` for each variable of the trials, and the
        variables above. A result of `summary_only` keeps the means that it has.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> jaxsem.summarize(result).emergence.item()
        3.0
    """
    require_type(result, xr.Dataset, "the dataset that sweep, compare, monte_carlo or analyze returned.")
    kind = result.attrs.get("kind", "sweep")
    if kind == "analyze":
        return _summarize_text(upgraded(result), reference, emergence_level, breakdown_level)
    has_accuracy = kind in ("sweep", "compare") and {"accuracy", "accuracy_mean"} & set(result)
    require(
        kind == "monte_carlo" or has_accuracy,
        "Only the results of sweep, compare, monte_carlo and analyze have trials to summarize.",
    )
    result = upgraded(result)
    trials = result[names := trial_variables(result)]
    others = {
        name: values
        for name, values in result.data_vars.items()
        if name not in names and not (names and "realization" in values.dims)
    }
    summary = all_statistics(result, names).assign(others).assign_attrs(result.attrs)
    summary = without_selected_means(summary, result, unit_count(result))
    if STOPPED_AT in result.coords:
        summary = summary.assign_coords({STOPPED_AT: unit_count(result)})
    options = options_as(GridOptions, result)
    if options.realizations and (counts := trial_counts(result)) != trial_counts(summary):
        # The summary of a slice, or of joined runs, has to say how many trials it stands for.
        summary = with_options(summary, realizations=counts[0], noise_seeds=counts[1], shard=None)
    if kind == "sweep" and options.sampler == "sobol":
        accuracy = [summary[f"accuracy_{part}"] for part in STATISTICS]
        low, high = xr.apply_ufunc(share_interval, *accuracy, output_core_dims=[[], []])
        summary = summary.assign(accuracy_low=low, accuracy_high=high)
    levels = {"emergence_level": emergence_level, "breakdown_level": breakdown_level}
    if result.attrs.get("kind") == "sweep" and "dim" in summary["accuracy_mean"].dims:
        summary = _with_levels(summary, levels, has_trials=bool(names))
        summary = _with_turning_points(summary, trials)
    elif given := [name for name in levels if levels[name] is not None]:
        refuse_unused(given[0], "on a result without a sweep's curves over dim")
    return summary if reference is None else summary.assign(paired_differences(trials, reference))


def _summarize_text(
    result: xr.Dataset,
    reference: Mapping[str, object] | None,
    emergence_level: float | None,
    breakdown_level: float | None,
) -> xr.Dataset:
    if breakdown_level is not None:
        refuse_unused("breakdown_level", "on a result of analyze")
    require(
        {"accuracy", "overall_accuracy", "answered", "total"} <= set(result),
        "This dataset lacks some accuracies of its trials. Pass the result of analyze, or a slice of it.",
    )
    level = EMERGENCE_LEVEL if emergence_level is None else fraction("emergence_level", emergence_level)
    summary = text_summary(result, level)
    if reference is None:
        return summary
    return summary.assign(paired_differences(text_trials(result), with_corpus_size(reference, result)))


def _with_levels(summary: xr.Dataset, given: Mapping[str, float | None], has_trials: bool) -> xr.Dataset:
    """Record in the summary those of the levels that were given."""
    levels = {name: fraction(name, level) for name, level in given.items() if level is not None}
    relevelled = with_options(summary, **levels)
    require(
        has_trials or options_as(Levels, relevelled) == options_as(Levels, summary),
        "A summary holds no curves to apply another level to. Give the level to sweep.",
    )
    return relevelled


def _with_turning_points(summary: xr.Dataset, trials: xr.Dataset) -> xr.Dataset:
    summary = summary if summary.indexes["dim"].is_monotonic_increasing else summary.sortby("dim")
    dims = summary["dim"].values
    levels = options_as(Levels, summary)
    caveats = caveats_of(summary)
    for curve, prefix in CURVES.items():
        stored = [f"{prefix}{HISTOGRAM}_{part}" for part in STATISTICS]
        if curve in trials:
            curves = independent_units(trials[curve]).sel(dim=dims)
            for axis, value in caveats.unfit_curves.items():
                curves = curves.where(along(summary, axis) != value)
            histogram = xr.apply_ufunc(
                partial(
                    histograms, dims=dims, emergence=levels.emergence_level, breakdown=levels.breakdown_level
                ),
                curves,
                kept_words(summary),
                along(summary, "protocol"),
                input_core_dims=[["dim"], [], []],
                output_core_dims=[HISTOGRAM_AXES],
            ).sum(UNIT)
        elif stored[0] in summary and not caveats.has_unfit_tallies:
            histogram = (summary[stored[0]].fillna(0) * summary[stored[2]]).round().astype(int)
            summary = summary.drop_vars(stored)
        else:
            summary = summary.drop_vars(stored, errors="ignore")
            continue
        turns = xr.apply_ufunc(
            partial(medians, dims=dims),
            histogram,
            input_core_dims=[HISTOGRAM_AXES],
            output_core_dims=[[]] * len(Turns._fields),
        )
        summary = summary.assign(
            {prefix + name: values for name, values in zip(Turns._fields, turns, strict=True)}
        )
    for curve, prefix in CURVES.items():
        if f"{prefix}emergence" in summary and f"{curve}_mean" in summary and prefix + PEAK not in summary:
            summary = summary.assign({prefix + PEAK: summary[f"{curve}_mean"].max("dim")})
    return summary
