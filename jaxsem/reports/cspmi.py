"""Makes the tables and plots of `cspmi`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..summaries.recorded import options_as
from .canvas import COLOURS, SHARE_LIMITS, Canvas, line_style, literal
from .captions import model_line
from .tables import Parts, figure, interval, table

MARKERS = "os^D"
ACCURACY_LABEL = "accuracy (95% intervals)"


@dataclass(frozen=True)
class FourWords:
    words: Sequence[str]


def columns(result: xr.Dataset) -> xr.Dataset:
    variables = xr.Dataset()
    for name, values in result.data_vars.items():
        if values.dims == ("family",):
            variables[name] = values
        elif values.dims == ("family", "bound"):
            for bound, suffix in (("estimate", ""), ("low", "_low"), ("high", "_high")):
                variables[f"{name}{suffix}"] = values.sel(bound=bound, drop=True)
    return variables


def tables(result: xr.Dataset) -> Parts:
    yield from model_line(result)
    frame = columns(result).to_dataframe()
    frame = frame.iloc[np.argsort(-frame["cspmi_mean"].to_numpy().round(9), kind="stable")]
    pairs = map("{:.0f}/{:.0f}".format, frame["pairs"], frame["pairs"] + frame["missing_pairs"])
    names = ("cspmi_mean", "reported_cspmi_mean", "pmi_mean", "reported_pmi_mean", "cspmi_variance")
    figures = [frame[name].apply(figure, form=".2f") for name in names]
    accuracies = map(interval, frame[["accuracy", "accuracy_low", "accuracy_high"]].to_numpy())
    rows = zip(frame.index, pairs, *figures, accuracies, strict=True)
    yield "Each mean is over those of the family's pairs that occur together. Brackets hold 95% intervals."
    yield "E19 marks the figures that Ethayarajh et al. (2019) report."
    yield table(["family", "pairs", "csPMI", "E19", "PMI", "E19", "variance", "accuracy"], rows)
    ours = interval(result["variance_accuracy_r"])
    theirs = float(result["reported_variance_accuracy_r"])
    yield f"Variance of csPMI against accuracy: r = {ours} (E19: {theirs:.2f})"
    yield f"λ‖x − y‖² = −csPMI + α, on {result.sizes['pair']:,} pairs drawn uniformly from those that occur:"
    yield f"  r = {interval(result['distance_r'], '.3f')} (E19: {float(result['reported_distance_r'])})"
    yield f"  λ = {interval(result['distance_lambda'], '.3f')}, α = {interval(result['distance_alpha'])}"
    bins = (result[f"frequency_{name}"].values for name in ("least", "most", "questions", "accuracy"))
    cells = [
        [f"{a:.2g} to {b:.2g}", count, interval(share)] for a, b, count, share in zip(*bins, strict=True)
    ]
    yield table(["P of the rarer pair", "questions", "accuracy"], cells)
    if "four_words" in result:
        check = result["four_words"].to_series().apply(figure, form=".3g")
        a, b, x, y = options_as(FourWords, result).words
        contexts = int(result["four_words"].sel(check="shared_contexts"))
        cells = [
            [f"csPMI({a}, {b}) and csPMI({x}, {y})", f"{check['cspmi_ab']} and {check['cspmi_xy']}", "equal"],
            [f"csPMI({a}, {x}) and csPMI({b}, {y})", f"{check['cspmi_ax']} and {check['cspmi_by']}", "equal"],
            ["coplanarity: third singular value over first", check["coplanarity"], 0],
            [f"log p(w|{a})/p(w|{b}) against log p(w|{x})/p(w|{y}): r", check["ratio_correlation"], 1],
            [f"their rms gap, over {contexts:,} shared contexts", check["ratio_rms_log_gap"], 0],
        ]
        yield table(["The theorem's conditions", "measured", "if exact"], cells)


def _error_bars(values: np.ndarray) -> np.ndarray:
    estimate, low, high = np.atleast_2d(values).T
    return np.nan_to_num(np.maximum([estimate - low, high - estimate], 0))


def _correlation(result: xr.Dataset, name: str) -> str:
    ours = f"r = {interval(result[name])}" if np.isfinite(result[name][0]) else "r is undefined"
    return f"{ours}; Ethayarajh et al.: {float(result[f'reported_{name}']):g}"


def variance(result: xr.Dataset, canvas: Canvas) -> None:
    xlabel = "variance of csPMI within the family"
    title = _correlation(result, "variance_accuracy_r")
    ax = canvas.single(xlabel=xlabel, ylabel=ACCURACY_LABEL, ylim=SHARE_LIMITS, title=title)
    variances, accuracies = (result[name].values.round(12) for name in ("cspmi_variance", "accuracy"))
    for index, (family, x, y) in enumerate(zip(result["family"].values, variances, accuracies, strict=True)):
        if np.isfinite(x[0]):
            marker = MARKERS[index // len(COLOURS) % len(MARKERS)]
            style = line_style(index, literal(family), "none")
            ax.errorbar(x[0], y[0], _error_bars(y), _error_bars(x), marker=marker, elinewidth=0.7, **style)
    # On a plain axis, the long interval of one small family would squeeze all the others together.
    if np.isfinite(variances).any() and not (variances <= 0).any():
        ax.set_xscale("log")


def distance(result: xr.Dataset, canvas: Canvas) -> None:
    title = _correlation(result, "distance_r")
    distances = result["pair_squared_distance"].values
    ax = canvas.single(xlabel="squared distance ‖x − y‖²", ylabel="−csPMI(x, y)", title=title)
    ax.scatter(distances, -result["pair_cspmi"], 3, COLOURS[0], alpha=0.25, linewidths=0, rasterized=True)
    slope, alpha = (float(result[f"distance_{name}"][0]) for name in ("lambda", "alpha"))
    if np.isfinite(slope):
        ends = np.array([distances.min(), distances.max()])
        ax.plot(ends, slope * ends - alpha, linewidth=1, **line_style(1, f"λ = {slope:.3g}\nα = {alpha:.3g}"))


def frequency(result: xr.Dataset, canvas: Canvas) -> None:
    xlabel = "probability of the question's rarer pair"
    values = result["frequency_accuracy"].values
    ax = canvas.single(xlabel=xlabel, ylabel=ACCURACY_LABEL, ylim=SHARE_LIMITS)
    ax.errorbar(range(len(values)), values[:, 0], _error_bars(values), fmt="o-", color=COLOURS[0], capsize=3)
    spans = map("{:.2g} to\n{:.2g}".format, result["frequency_least"].values, result["frequency_most"].values)
    ax.set_xticks(range(len(values)), list(spans), fontsize="small")


FIGURES = {"variance": variance, "distance": distance, "frequency": frequency}
