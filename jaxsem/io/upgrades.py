"""Translates files of earlier formats into today's. No other module knows of those formats."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from ..core.gaussianity import SIGNIFICANT, noise_p_values
from ..core.options import Record
from ..errors import require, warn
from ..system.hosts import Arrays
from .results import (
    FORMAT_VERSION,
    caveats_of,
    outdated_variables,
    recorded_options,
    with_caveats,
    with_options,
)

# What a stored study did, if it does not record one of these options. Any other that it lacks was None.
UNRECORDED: Record = {
    "zipf": 0.0,
    "merge": 0.0,
    "emergence_level": 0.9,
    "breakdown_level": 0.5,
    "smoothing": 1.0,
    "check": False,
    "sampler": "plain",
    "pseudocount": 0.5,
    "prompt": "{}",
    "raw_states": True,
    "traced": True,
    "prune_by": "cells",
    "per_question": False,
    "prune_within": False,
}
StoredFingerprints = Mapping[str, Mapping[str, str]]
SCORES = ("accuracy", "attribute_accuracy")


def upgraded(result: xr.Dataset) -> xr.Dataset:
    """Return a result in today's format, with all its options and without the numbers that were wrong.

    It also takes a slice, or a dataset of attributes alone. What a reader must know of the result is in its
    `Caveats`. A result in today's format is returned as it is.
    """
    version = int(result.attrs.get("format_version", FORMAT_VERSION))
    if version >= FORMAT_VERSION:
        return result
    result = with_caveats(result, replace(caveats_of(result), computed_in_format=version))
    result = _with_fingerprints(_with_all_options(result))
    for versions, kinds, change in RESULT_CHANGES:
        if version in versions and result.attrs.get("kind") in kinds:
            result = change(result)
    return result.assign_attrs(format_version=FORMAT_VERSION)


def _with_only_options(result: xr.Dataset, options: Record) -> xr.Dataset:
    """Return the result with these options in place of all that it records."""
    return result.assign_attrs(options=json.dumps(options))


def _with_note(result: xr.Dataset, note: str) -> xr.Dataset:
    caveats = caveats_of(result)
    return with_caveats(result, replace(caveats, notes=(*caveats.notes, note)))


def _with_outdated(result: xr.Dataset, *names: str) -> xr.Dataset:
    caveats = caveats_of(result)
    return with_caveats(result, replace(caveats, outdated=tuple(sorted({*caveats.outdated, *names}))))


def _values_of(result: xr.Dataset, option: str) -> xr.DataArray:
    """Return an option's axis, or else its largest recorded value, which is 0 if it has none."""
    if option in result.coords:
        return result[option].reset_coords(drop=True)
    return xr.DataArray(np.max(np.asarray(recorded_options(result).get(option) or 0)))


# Options, in all earlier formats.

_MODEL_OPTIONS = ("factors", "reach", "zipf", "merge")
_TRAINING_OPTIONS = ("optimizer", "learning_rate", "steps", "batch", "init_scale")
_OBJECTIVE_OPTIONS = ("negatives", "subsample", "x_max", "power", "smoothing")
# By the kind of result, the options that some release did not record.
_LATER_OPTIONS = {
    "sweep": ("vary", "until_error", "sampler", "emergence_level", "breakdown_level"),
    "compare": ("vary", *_TRAINING_OPTIONS, *_OBJECTIVE_OPTIONS),
    "analyze": ("tokens", "vary", "prune_by", "per_question"),
    "evaluate": ("layer", "dims", "order", "similarity", "per_question"),
    "align": ("layer",),
    "attributes": ("layer",),
    "geometry": ("layer", "tokens", "prune_within", "dim"),
    "bench": ("check",),
    "monte_carlo": ("traced",),
}
# These commands once recorded all options of a sweep, whether or not they had an effect.
_SWEEP_OPTIONS = ("order", "solver", "summary_only", "measure")
_RETIRED_OPTIONS = {
    "compare": _SWEEP_OPTIONS,
    "cspmi": (*_SWEEP_OPTIONS, "target", "epsilon", "dims", "realizations", "noise_seeds"),
}
RAW_STATES = (
    "An earlier release stored these raw states, and a few coordinates may decide the figures. Run it again."
)


def _with_pseudocount(options: Record) -> Record:
    """Return recorded options that name the pseudocount, which earlier releases added without saying so."""
    if "pairs" not in options:
        return options
    return {"pseudocount": UNRECORDED["pseudocount"] if options["pairs"] else None} | options


def _with_all_options(result: xr.Dataset) -> xr.Dataset:
    """Record the options that a release lacked, and drop those that the command no longer has."""
    kind = result.attrs.get("kind", "")
    stored = _with_pseudocount(recorded_options(result))
    later = [*_LATER_OPTIONS.get(kind, ()), *(_MODEL_OPTIONS if "model" in stored else ())]
    options = {name: UNRECORDED.get(name) for name in later} | stored
    for name in _RETIRED_OPTIONS.get(kind, ()):
        options.pop(name, None)
    return _with_only_options(result, options)


# These options held checksums of the user's functions, for a whole study.
_CODE_CHECKSUMS = ("own_code", "source_checksum")


def _fingerprints_in_options(options: Record) -> StoredFingerprints:
    """Return the earlier checksums as fingerprints that belong to no point, and equal only each other."""
    checksums = options.get("own_code")
    if not isinstance(checksums, dict):
        return {"all": {"all": "opaque"}} if checksums else {}
    tracer = checksums.get("traced_by", "")
    return {
        name: {"all": checksum if checksum == "opaque" else f"{tracer} {name}-{checksum}"}
        for name, checksum in checksums.items()
        if name != "traced_by"
    }


def _with_fingerprints(result: xr.Dataset) -> xr.Dataset:
    """Move the checksums of the user's functions out of the options, and drop a summary's own checksum."""
    options = recorded_options(result)
    attrs = {name: value for name, value in result.attrs.items() if name != "marks"}
    if fingerprints := _fingerprints_in_options(options):
        attrs["fingerprints"] = json.dumps(fingerprints)
    result = result.drop_attrs(deep=False).assign_attrs(attrs)
    return _with_only_options(
        result, {name: value for name, value in options.items() if name not in _CODE_CHECKSUMS}
    )


# Results of format 1, from jaxsem 0.1.


def _with_vocabulary_sizes(sweep: xr.Dataset) -> xr.Dataset:
    """Record the number of words for each d. A sweep had one model, whose attributes had 2 or 3 levels."""
    options = recorded_options(sweep)
    levels = 3 if options["model"] == "ternary" else 2
    sizes = {d: levels**d for d in np.ravel(np.asarray(options["attributes"])).tolist()}
    return sweep.assign_attrs(vocabulary=json.dumps(sizes))


def _with_unknown_intervals(scores: xr.Dataset) -> xr.Dataset:
    """Give the accuracies of `evaluate` bounds of NaN, since it computed none."""
    if "correct" not in scores:
        return scores
    unknown = xr.full_like(scores["correct"], np.nan, float)
    for end in ("low", "high"):
        bounds = {f"{prefix}accuracy_{end}": unknown for prefix in ("", "category_")}
        scores = scores.assign(bounds | {f"overall_accuracy_{end}": xr.DataArray(np.nan)})
    return scores


# Results of formats 1 and 2, up to jaxsem 0.2.

# A prior that has any spread.
RANDOM_STRENGTHS = r"uniform:([^,]+),(?!\1$).+|normal:[^,]+,(?!0\.0$).+"
# What summaries stored in place of the medians.
RETIRED_SUMMARIES = tuple(
    f"{prefix}{name}"
    for prefix in ("", "attribute_")
    for name in ("emergence", "breakdown_dim_", "cuts_band", "rests_on_ties")
)
# What `compare` measures that depends on the split between word and context vectors.
SPLIT_MEASURES = (
    *("accuracy", "gram_error", "procrustes_error", "subspace_angles"),
    *("accuracy_course", "gram_error_course", "singular_values_course"),
)
ROUND_OFF = "Without noise, round-off may have set these stored curves. Run the study again to mend that."
NO_TURNING_POINTS = (
    "This summary was stored without emergence and breakdown. Run its study again to get them."
)
UNTESTED = "This result does not say which attributes are stable, so none is shown. Run attributes again."


def _without_retired_summaries(sweep: xr.Dataset) -> xr.Dataset:
    """Drop the means of turning points, which a summary kept in place of their medians."""
    if "accuracy" in sweep:
        return sweep
    return sweep.drop_vars([name for name in sweep.data_vars if str(name).startswith(RETIRED_SUMMARIES)])


def _with_noiseless_curves_marked(sweep: xr.Dataset) -> xr.Dataset:
    """Mark the noiseless curves as unfit, unless all their ties are exact and no eigenvalues are equal."""
    options = recorded_options(sweep)
    plain = {"model": "binary", "asymmetry": [1], "keep": [1]}
    are_sound = options["pairs"] or (
        all(options[name] == value for name, value in plain.items())
        and re.fullmatch(RANDOM_STRENGTHS, str(options["strengths"]))
        and not any(options[name] for name in ("vary", "merge", "perturb", "prune_attribute"))
    )
    noises = np.asarray(sweep.coords.get("noise", options["noise"]))
    if are_sound or (noises > 0).all():
        return sweep
    sweep = with_caveats(sweep, replace(caveats_of(sweep), unfit_curves={"noise": 0.0}))
    return _with_note(sweep, ROUND_OFF) if "accuracy" in sweep else sweep


def _without_unbalanced_measures(fits: xr.Dataset) -> xr.Dataset:
    """Rename to `raw_NAME` what `compare` measured on vectors that it had not balanced."""
    known = {name: fits[name].where(_is_tied(fits)) for name in SPLIT_MEASURES if name in fits}
    if "accuracy" in fits and "balanced_accuracy" in fits:
        known["accuracy"] = fits["balanced_accuracy"].fillna(known["accuracy"])
    stored = {f"raw_{name}": fits[name] for name in known}
    return fits.drop_vars("balanced_accuracy", errors="ignore").assign(known | stored)


def _is_tied(fits: xr.Dataset) -> xr.DataArray | bool:
    """Return which fits have one vector for each word, and so nothing to balance."""
    return fits["method"] == "l2" if "method" in fits.coords else recorded_options(fits)["method"] == ["l2"]


def _without_false_convergence(fits: xr.Dataset) -> xr.Dataset:
    """Leave `converged` open where a fit merely stood still, as it may on a saddle."""
    if "converged" not in fits:
        return fits
    unknown = xr.full_like(fits["converged"], np.nan, float)
    at_minimum = fits.get("at_local_minimum", unknown)
    is_sure = (fits["converged"] == 0) | (fits.get("matches", unknown) == 1) | (at_minimum == 1)
    return fits.assign(
        converged=fits["converged"].where(is_sure),
        raw_converged=fits["converged"],
        # A fit that diverged was not stored.
        valid=fits.get("valid", unknown).fillna(1),
        at_local_minimum=at_minimum,
    )


def _with_unknown_predictions(fits: xr.Dataset) -> xr.Dataset:
    """Say that no step was predicted at which a mode is learned."""
    if "subspace_angles" not in fits or "predicted_step" in fits:
        return fits
    return fits.assign(predicted_step=xr.full_like(fits["subspace_angles"], np.nan))


def _without_narrow_intervals(cspmi: xr.Dataset) -> xr.Dataset:
    """Drop the intervals of `cspmi`, which took questions and pairs for independent."""
    bounded = {name: values for name, values in cspmi.items() if "bound" in values.dims}
    return cspmi.assign(
        {name: values.where(values["bound"] == "estimate") for name, values in bounded.items()}
    )


def _with_unknown_stability(attributes: xr.Dataset) -> xr.Dataset:
    """Call no attribute stable, since a search from a single start cannot show that."""
    if "attribute" not in attributes.coords or "stable" in attributes:
        return attributes
    unknown = xr.full_like(attributes["attribute"], np.nan, float)
    attributes = attributes.assign(stability=unknown, p_value=unknown, stable=unknown.notnull())
    return _with_note(attributes, UNTESTED)


def _with_accuracy(alignment: xr.Dataset) -> xr.Dataset:
    """Add the accuracy of each side, which `align` left to be worked out from its counts."""
    if not {"correct", "answered"} <= set(alignment):
        return alignment
    answered = alignment["answered"]
    return alignment.assign(accuracy=alignment["correct"] / answered.where(answered > 0))


def _without_empty_intervals(alignment: xr.Dataset) -> xr.Dataset:
    """Drop each interval that has no width, which no number of pairs can justify."""
    for prefix in ("", "overall_", "category_"):
        low, high = (f"{prefix}difference_{end}" for end in ("low", "high"))
        if low in alignment and high in alignment:
            bounds = alignment[[low, high]]
            alignment = alignment.assign(bounds.where(bounds[low] < bounds[high]).data_vars)
    return alignment


# Results of formats 1 to 3, up to jaxsem 0.3.

# The tolerance for ties biased accuracies below K = d if σ/√V was less than this.
FALSE_TIES_BELOW = 0.004
# Below this, single trials have changed since.
RESCORED_BELOW = 0.015
FALSE_TIES = "An earlier jaxsem took faint noise for ties, so K < d may be wrong. Run the study again."
UNTESTED_SHAPES = "Run geometry again for a p-value over all k, and for the test of a cycle against a line."
_TURNS = (
    *("emergence", "emergence_low", "emergence_high", "breakdown", "breakdown_low", "breakdown_high"),
    *("never_broke_down", "never_above_chance"),
)
_TURNING_POINTS = tuple(prefix + name for prefix in ("", "attribute_") for name in _TURNS)
_HISTOGRAMS = ("turning_tally", "attribute_turning_tally")


def _spreads(sweep: xr.Dataset) -> np.ndarray:
    """Return σ/√V for each noise and number of pairs, in the sweep's largest model."""
    options = recorded_options(sweep)
    sizes = json.loads(sweep.attrs.get("vocabulary", "{}")).values()
    recorded_sizes = [*sizes] or 2 ** np.asarray(options["attributes"])
    words = float(np.max(sweep.coords.get("vocabulary", recorded_sizes)))
    noise = np.ravel(np.asarray(options["noise"], float))[:, None]
    pairs = np.ravel(np.asarray(options["pairs"] or np.inf, float))[None]
    return np.sqrt(noise**2 / words + words / 2 / pairs)


def _with_false_ties_noted(sweep: xr.Dataset) -> xr.Dataset:
    """Say so if the noise was so faint that float32's tolerance for ties hid it."""
    spreads = _spreads(sweep)
    is_hidden = (spreads > 0) & (spreads < FALSE_TIES_BELOW)
    if recorded_options(sweep)["float64"] or not is_hidden.any():
        return sweep
    return _with_note(sweep, FALSE_TIES)


def _with_outdated_scores(sweep: xr.Dataset) -> xr.Dataset:
    """Name the scores of a sweep as outdated, and all that a summary keeps of them."""
    if not recorded_options(sweep)["summary_only"]:
        return _with_outdated(sweep, *SCORES)
    statistics = [f"{name}_{part}" for name in (*SCORES, *_HISTOGRAMS) for part in ("mean", "se", "count")]
    return _with_outdated(sweep, *SCORES, *statistics, *_TURNING_POINTS)


def _with_todays_precision(sweep: xr.Dataset) -> xr.Dataset:
    """Leave the precision open if today's default gives the same numbers, or else call them outdated."""
    options = recorded_options(sweep)
    if options["summary_only"] or options["float64"] or (_spreads(sweep) < RESCORED_BELOW).any():
        return _with_outdated_scores(sweep)
    return with_options(sweep, float64=None)


def _with_outdated_draws(sweep: xr.Dataset) -> xr.Dataset:
    """Name all that follows from drawn pairs as outdated, since a seed now gives other pairs."""
    if not recorded_options(sweep)["pairs"]:
        return sweep
    return _with_outdated(_with_outdated_scores(sweep), "eigenvalues")


def _kept_words(sweep: xr.Dataset) -> xr.DataArray:
    if "vocabulary" in sweep.coords:
        words = _values_of(sweep, "vocabulary")
    else:
        sizes = json.loads(sweep.attrs.get("vocabulary", "{}"))
        size_of = np.vectorize(lambda d: sizes.get(str(d), np.inf))
        words = xr.apply_ufunc(size_of, _values_of(sweep, "attributes"))
    return (_values_of(sweep, "keep") * words).round()


def _has_sound_turning_points(summary: xr.Dataset) -> bool:
    """Return whether today's rules would give the turning points that a summary or a shard holds.

    The earlier ones took the peak that was seen for the true one, and a curve with gaps for unbroken.
    """
    if "never_above_chance" in summary:
        at_chance = summary["never_above_chance"]
    elif "turning_tally_mean" in summary:
        at_chance = summary["turning_tally_mean"].isel(turn=0, outcome=0)
    else:
        return False
    if "accuracy_count" not in summary or "dim" not in summary.dims:
        return False
    dims = summary["dim"]
    words = _kept_words(summary)
    counts = summary["accuracy_count"].where(dims <= words)
    has_gaps = counts.min("dim") < counts.max("dim")
    may_still_rise = (at_chance > 0) & (dims.max() < words)
    return bool(dims.max() == dims.size) and not (has_gaps | may_still_rise).any()


def _without_unsound_turning_points(sweep: xr.Dataset) -> xr.Dataset:
    """Withhold the turning points of a summary, unless they are known to follow today's rules."""
    if "accuracy" in sweep or not sweep.data_vars or _has_sound_turning_points(sweep):
        return sweep
    # A shard keeps its histograms, so that it can still be pooled with the others.
    sweep = sweep.drop_vars(_TURNING_POINTS, errors="ignore")
    sweep = with_caveats(sweep, replace(caveats_of(sweep), has_unfit_tallies=True))
    return _with_note(sweep, NO_TURNING_POINTS) if sweep.sizes.get("dim", 1) > 1 else sweep


def _without_false_ties(fits: xr.Dataset) -> xr.Dataset:
    """Take a noisy fit's accuracy from the end of its course, where close words were not taken for ties."""
    is_noisy = (_values_of(fits, "noise") > 0) | (_values_of(fits, "pairs") > 0)
    if "accuracy" not in fits or not is_noisy.any():
        return fits
    has_course = "accuracy_course" in fits and "step" in fits.dims
    last = fits["accuracy_course"].isel(step=-1, drop=True) if has_course else np.nan
    return fits.assign(accuracy=fits["accuracy"].where(~is_noisy | fits["accuracy"].isnull(), last))


def _with_outdated_accuracies(fits: xr.Dataset) -> xr.Dataset:
    """Name the accuracies of `compare` as outdated. Its `training_version` speaks for the fits themselves."""
    return _with_outdated(fits, "accuracy", "spectral_accuracy")


def _with_raw_states(result: xr.Dataset) -> xr.Dataset:
    """Record that hidden states were taken raw, and from bare words unless a prompt is recorded."""
    options = recorded_options(result)
    if not options["layer"]:
        return _with_only_options(result, {"prompt": None, "raw_states": None} | options)
    if "raw_states" in options:
        return result
    states = {name: UNRECORDED[name] for name in ("prompt", "raw_states")}
    return _with_note(_with_only_options(result, states | options), RAW_STATES)


def _with_text_accuracies(scores: xr.Dataset) -> xr.Dataset:
    """Work out the accuracies of `analyze` from its counts. It computed no intervals, so those are NaN."""
    if not {"correct", "answered"} <= set(scores):
        return scores
    answered = scores["answered"]
    families = {"family"} & set(answered.dims)
    for suffix in ("", "_pruned"):
        if (correct := scores.get(f"correct{suffix}")) is not None:
            accuracy = correct / answered.where(answered > 0)
            overall = correct.sum(families) / answered.sum()
            scores = scores.assign({f"accuracy{suffix}": accuracy, f"overall_accuracy{suffix}": overall})
    names = ("accuracy", "overall_accuracy")
    return scores.assign(
        {f"{name}_{end}": np.nan * scores[name] for name in names for end in ("low", "high")}
    )


def _with_test_against_noise(attributes: xr.Dataset) -> xr.Dataset:
    """Call an attribute stable only if it is also less Gaussian than noise, which was not tested."""
    if "stable" not in attributes or "p_value" in attributes:
        return attributes
    p_value = xr.full_like(attributes["stable"], np.nan, float)
    if "scores" in attributes and {"word", "rank"} <= set(attributes.dims):
        count = attributes.sizes["rank"]
        p_value = xr.apply_ufunc(
            lambda scores: noise_p_values(scores[:, None], count)[0],
            attributes["scores"],
            input_core_dims=[["word"]],
            vectorize=True,
            output_dtypes=[float],
        )
    return attributes.assign(p_value=p_value, stable=attributes["stable"] & (p_value <= SIGNIFICANT))


def _with_untested_shapes(geometry: xr.Dataset) -> xr.Dataset:
    """Leave open the test over all k and that of a cycle against a line, which `geometry` lacked."""
    if "reach" not in geometry or "concept_p_value" in geometry:
        return geometry
    unknown = xr.full_like(geometry["reach"], np.nan, float)
    blank = xr.full_like(geometry["reach"], "", object)
    numbers = ("concept_p_value", "correlation", "cycle_lead", "cycle_p_value", "is_cycle")
    added = dict.fromkeys(numbers, unknown) | dict.fromkeys(("line_start", "columns"), blank)
    return _with_note(geometry.assign(added), UNTESTED_SHAPES)


# The formats and the kinds of result to which each change applies, in the order in which they are made.
RESULT_CHANGES: list[tuple[tuple[int, ...], tuple[str, ...], Callable[[xr.Dataset], xr.Dataset]]] = [
    ((1,), ("sweep",), _with_vocabulary_sizes),
    ((1,), ("evaluate",), _with_unknown_intervals),
    ((1, 2), ("sweep",), _without_retired_summaries),
    ((1, 2), ("sweep",), _with_noiseless_curves_marked),
    ((1, 2), ("sweep",), _with_outdated_scores),
    ((1, 2), ("compare",), _without_unbalanced_measures),
    ((1, 2), ("compare",), _without_false_convergence),
    ((1, 2), ("compare",), _with_unknown_predictions),
    ((1, 2), ("cspmi",), _without_narrow_intervals),
    ((1, 2), ("attributes",), _with_unknown_stability),
    ((1, 2), ("align",), _with_accuracy),
    ((1, 2, 3), ("align",), _without_empty_intervals),
    ((1, 2, 3), ("sweep",), _with_false_ties_noted),
    ((1, 2, 3), ("sweep",), _without_unsound_turning_points),
    ((1, 2, 3), ("sweep",), _with_outdated_draws),
    ((1, 2, 3), ("analyze",), _with_text_accuracies),
    ((1, 2, 3), ("compare",), _with_outdated_accuracies),
    ((1, 2, 3), ("evaluate", "align", "attributes", "geometry"), _with_raw_states),
    ((3,), ("sweep",), _with_todays_precision),
    ((3,), ("compare",), _without_false_ties),
    ((3,), ("attributes",), _with_test_against_noise),
    ((3,), ("geometry",), _with_untested_shapes),
]


def require_joinable(results: Mapping[str, xr.Dataset]) -> None:
    """Refuse upgraded results, keyed by their folders, whose numbers follow different rules."""
    formats = {folder: caveats_of(result).computed_in_format for folder, result in results.items()}
    for folder, result in results.items():
        require(formats[folder] >= 3, f"{folder} is from an earlier jaxsem. Run its command again first.")
        require(
            not outdated_variables(result) or formats[folder] == max(formats.values()),
            f"{folder} is from an earlier jaxsem than others. Run its command again.",
        )


# Folders.


def upgraded_key(key: Record, header: Mapping[str, object], todays: Record) -> Record:
    """Return the key of a stored study, as today's release would record it.

    Args:
        header: that of the result or the manifest which holds the key.
        todays: the key of the study with which it is to be compared.
    """
    key = {name: value for name, value in UNRECORDED.items() if todays.get(name) is not None} | key
    if key.get("kind") == "sweep" and key.get("float64") is False and todays.get("float64", False) is None:
        # False was the default. The revisions keep apart the points that now take float64.
        key["float64"] = None
    if header["format_version"] not in (1, 2, 3):
        return key
    key = {name: value for name, value in key.items() if name not in _CODE_CHECKSUMS}
    if key.get("kind") in _RETIRED_OPTIONS:
        key = {name: value for name, value in key.items() if name in todays}
    return _with_first_training(key) if key.get("kind") == "compare" else key


def _with_first_training(key: Record) -> Record:
    """Record how `compare` trained in format 1, which recorded only the options that were given."""
    optimizer = key.get("optimizer", "lbfgs")
    rate = None if optimizer == "lbfgs" else 0.02
    return {"optimizer": optimizer, "learning_rate": rate, "init_scale": 0.1} | key


def upgraded_manifest(
    manifest: Record, key: Record, todays: Record
) -> tuple[Record, StoredFingerprints | None]:
    """Return the key and the fingerprints of a manifest.

    Before format 3, JAX's settings could change the draws, so nothing says what made those chunks.
    """
    version = manifest["format_version"]
    if version in (1, 2):
        fingerprints = None
    elif version == 3:
        fingerprints = _fingerprints_in_options(key)
    else:
        stored = manifest.get("fingerprints")
        fingerprints = stored if isinstance(stored, dict) else None
    return upgraded_key(key, manifest, todays), fingerprints


def files_without_ledger(result: xr.Dataset | None) -> list[str]:
    """Return the files that jaxsem wrote beside a result without listing them, as it did in format 1."""
    if result is None or result.attrs["format_version"] != 1:
        return []
    return ["summary.csv", *(f"{name}.png" for name in result.attrs.get("figures", "").split())]


def sweep_revision(
    *,
    has_pairs: bool,
    has_chosen_float64: bool,
    needs_fine_scores: bool,
    summarizes_gaps: bool,
    may_have_ties: bool,
    is_summary: bool,
) -> int:
    """Return the number of the last correction that changed the trials at a point of a sweep.

    Chunks are named after it, so a point resumes only from releases that gave it the same numbers.
    """
    if has_pairs:
        return 4
    if has_chosen_float64:
        return 3
    if needs_fine_scores or summarizes_gaps:
        return 2
    return 1 if may_have_ties or is_summary else 0


# Summary chunks of formats 1 to 3. For each output they have an array of five rows: the count, the mean and
# the squared deviations of the complete units, and the count and the sum of the trials of the open one. Under
# Sobol points they also have OUTPUT_by_replicate, with the count and sum of each replicate's finite trials.

_BY_REPLICATE = "_by_replicate"


def upgraded_chunk(arrays: Arrays, point: str, stop: int) -> Arrays | None:
    """Return a chunk in today's layout, or None if its trials must be computed again.

    Args:
        point: the point's name in the store. Only that tells an old summary from five trials.
        stop: the number at which the chunk's trials end.
    """
    summary = re.search(r"_by(\d+)", point)
    if summary is None or any(name.startswith("squared_deviations:") for name in arrays):
        return arrays
    group = int(summary[1])
    upgraded: Arrays = {}
    for name, rows in arrays.items():
        if len(rows) != 5:
            continue
        fields: Arrays | None = {"count": rows[:1], "mean": rows[1:2], "squared_deviations": rows[2:3]}
        if len(sums := arrays.get(name + _BY_REPLICATE, np.empty(0))) == 2:
            fields = _moments_by_replicate(rows, sums, group, stop)
        if fields is None:
            warn(
                "A stored summary of Sobol points took its errors from other trials than its means, as where "
                "some noise seeds have no value. It is computed again, so its errors may change."
            )
            return None
        if stop % group and not name.startswith("derived:"):
            fields |= {"unit_count": rows[3, ...], "unit_total": rows[4, ...]}
        upgraded |= {f"{field}:{name}": values for field, values in fields.items()}
    return upgraded


def _moments_by_replicate(rows: np.ndarray, sums: np.ndarray, group: int, stop: int) -> Arrays | None:
    """Return the moments of each replicate's units, or None if the sums of its trials do not settle them."""
    count, mean, squared_deviations, open_count, open_total = rows
    trials, totals = sums.astype(float)
    open_replicate = stop // group % len(trials)
    is_open_finite = np.isfinite(open_total)
    trials[open_replicate] -= np.where(is_open_finite, open_count, 0)
    totals[open_replicate] -= np.where(is_open_finite, open_total, 0)
    # The mean of the trials is that of the units only if each unit has all its trials or none.
    if (trials.sum(0) != group * count).any():
        return None
    counts = trials / group
    means = np.where(trials > 0, totals / np.maximum(trials, 1), 0)
    # Only the sum of the replicates' squared deviations is known, and no error depends on how it is shared.
    within = np.maximum(squared_deviations - (counts * (means - mean) ** 2).sum(0), 0)
    return {"count": counts, "mean": means, "squared_deviations": within * counts / np.maximum(count, 1)}


# Counts.


def upgraded_counting(settings: Record) -> Record:
    """Return the settings of stored counts, with the rules that jaxsem followed before it recorded them."""
    if "tokenizer" not in settings or "sources" not in settings:  # Another tool made these counts.
        return settings
    return {"casing": "default", "rules_version": 1} | settings
