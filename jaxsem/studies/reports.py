"""Each kind of result as a few short tables."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..core.errors import require
from ..engine.summary import summarize
from ..files.text import printable

MAX_COLUMNS = 6
SHOWN_MODES, SHOWN_WORDS = 5, 5


def table(header: Iterable[Any], rows: Iterable[Iterable[Any]], left: int = 1) -> Table:
    """The first `left` columns are aligned left. Cells are plain text, never Rich markup."""
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        result.add_column(Text(str(name)), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        result.add_row(*(Text(printable(cell)) for cell in row))
    return result


def show(parts: Iterable[Any]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    # In a file or a pipe there is no width to fit.
    console.width = console.width if console.is_terminal else 200
    for part in parts:
        console.print(part)


def _number(value: Any, form: str = ".3f") -> str:
    return format(float(value), form) if np.isfinite(value) else "–"


def _mean(mean: Any, error: Any) -> str:
    return _number(mean) + (f"±{float(error):.3f}" if np.isfinite(error) else "")


def _interval(values: Any, form: str = ".2f") -> str:
    estimate, low, high = np.asarray(values)
    return _number(estimate, form) + (f" [{low:{form}}, {high:{form}}]" if np.isfinite(low) else "")


def _few(dims: np.ndarray, most: int, anchor: int = 1) -> list[int]:
    """Up to `most` dimensions, spread on a log scale from `anchor`."""
    if len(dims) <= most:
        return dims.tolist()
    wanted = np.geomspace(np.clip(anchor, dims[0], dims[-most]), dims[-1], most)
    return np.unique(dims[np.abs(np.log(dims[:, None] / wanted)).argmin(0)]).tolist()


def _sweep(result: xr.Dataset, options: dict[str, Any]) -> Iterator[Any]:
    summary = summarize(result[[name for name in result.data_vars if str(name).startswith("accuracy")]])
    axes = list(summary["emergence"].dims)
    # As many columns as fit in 80 characters.
    columns = 2 if len(axes) > 3 else 4 if len(axes) == 2 and result.sizes["dim"] == 4 else 3
    dims = _few(summary["dim"].values, columns, min(options["attributes"]))
    rows = []
    for values in itertools.product(*(summary[axis].values for axis in axes)):
        at = summary.sel(dict(zip(axes, values, strict=True)))
        means = [_mean(at["accuracy_mean"].sel(dim=dim), at["accuracy_se"].sel(dim=dim)) for dim in dims]
        point = [value if isinstance(value, str) else f"{value:g}" for value in values]
        rows.append([*point, *means, _number(at["accuracy_mean"].max()), _number(at["emergence"], ".0f")])
    trials = f"{options['realizations']:,} realizations × {options['noise_seeds']:,} noise seeds"
    yield f"Accuracy under {options['protocol']}, mean ± standard error of {trials}"
    yield table([*axes, *(f"K={dim}" for dim in dims), "peak", "emerges"], rows, len(axes))
    yield "Analogies emerge at the least K where the mean reaches 90% of its peak."
    is_uneven = (
        options["model"] == "correlated" or min(options["keep"]) < 1 or min(options["asymmetry"] or [1]) < 1
    )
    if is_uneven and 0 in options["noise"] and summary["dim"][0] < max(options["attributes"]):
        yield "Without noise, accuracy below K = d reflects the tie tolerance for this model."


def _estimate(result: xr.Dataset, _: dict[str, Any]) -> Iterator[Any]:
    seconds = float(result["seconds"])
    time = (
        f"{seconds / 3600:,.1f} h"
        if seconds > 7200
        else f"{seconds / 60:.0f} min"
        if seconds > 120
        else f"{seconds:.0f} s"
    )
    sizes = [f"{float(result[name]) / 1e6:,.1f} MB" for name in ("memory_bytes", "disk_bytes")]
    yield table(
        ["trials", "time", "memory beyond JAX's own", "disk"],
        [[f"{int(result['trials']):,}", time, *sizes]],
        0,
    )


def _share(part: Any, whole: Any) -> str:
    return _number(float(part) / float(whole)) if whole else "–"


def _family_rows(result: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    for index, family in enumerate(result["family"].values):
        yield family, result.isel(family=index)
    yield "all", result[[name for name in result.data_vars if "family" in result[name].dims]].sum("family")


def _analyze(result: xr.Dataset, options: dict[str, Any]) -> Iterator[Any]:
    dims = _few(result["dim"].values, MAX_COLUMNS)
    whose = "each family" if options["prune_family"] == "each" else "all families"
    titles = {"correct": "", "correct_pruned": f", with the pairs of {whose} pruned"}
    for target in result["target"].values:
        one = result.sel(target=target, dim=dims)
        for name in (name for name in titles if name in one):
            rows = [
                [
                    family,
                    f"{int(at['answered'])}/{int(at['total'])}",
                    *(_share(value, at["answered"]) for value in at[name]),
                ]
                for family, at in _family_rows(one)
            ]
            if name == "correct" and "echoed" in one:
                rows.append(
                    [
                        "own word nearest",
                        "",
                        *(_share(value, one["answered"].sum()) for value in one["echoed"].sum("family")),
                    ]
                )
            yield f"Accuracy of {target} under {options['protocol']}{titles[name]}"
            yield table(["family", "answered", *(f"K={dim}" for dim in dims)], rows)
    words = one["extreme_words"].values[:SHOWN_MODES, :, :SHOWN_WORDS]
    yield f"Words at the ends of the top eigenvectors of {target}"
    yield table(
        ["", "one end", "the other"], [[mode, *map(" ".join, ends)] for mode, ends in enumerate(words, 1)], 3
    )


def _evaluate(result: xr.Dataset, options: dict[str, Any]) -> Iterator[Any]:
    rows = [
        [
            family,
            f"{round(float(at['correct']), 1):g}",
            int(at["answered"]),
            int(at["total"]),
            _share(at["correct"], at["answered"]),
        ]
        for family, at in _family_rows(result)
    ]
    yield table(["family", "correct", "answered", "total", f"accuracy ({options['protocol']})"], rows)
    if "echoed" in result:
        share = _share(result["echoed"].sum(), result["answered"].sum())
        yield f"The share of questions whose nearest word is one of their own: {share}"


def verdict(fit: xr.Dataset, method: str, tolerance: float) -> str:
    matches = fit["matches"].values.ravel()
    known, good = int(np.isfinite(matches).sum()), int(np.nansum(matches))
    optimum = {
        "l2": "the spectral solution",
        "sgns": "its optimum, shifted PMI,",
        "glove": "its optimum, log counts,",
    }[method]
    if not known:
        return "no verdict: no optimum is known at this dimension."
    if good == known:
        return f"matches {optimum} within {tolerance:g} in all {known} trials."
    return f"does not match {optimum} within {tolerance:g} in {known - good} of {known} trials."


def _compare(result: xr.Dataset, options: dict[str, Any]) -> Iterator[Any]:
    summary = summarize(result[["accuracy", "spectral_accuracy"]])
    worst = {
        "gram_error": "Gram error",
        "procrustes_error": "Procrustes error",
        "subspace_angles": "subspace angle (rad)",
        "product_error": "error of products",
        "excess_loss": "loss above optimum",
        "context_mismatch": "‖C − λW‖/‖C‖",
    }
    for dim in result["dim"].values:
        fits, means = (
            [data.sel({"method": method, "dim": dim}) for method in options["method"]]
            for data in (result, summary)
        )
        rows: list[list[Any]] = [
            [f"{label}, worst", *(_number(fit[name].max(), ".1e") for fit in fits)]
            for name, label in worst.items()
        ]
        for name in ("accuracy", "spectral_accuracy"):
            rows.append(
                [name.replace("_", " "), *(_mean(at[f"{name}_mean"], at[f"{name}_se"]) for at in means)]
            )
        rows.append(["steps, most", *(int(fit["steps_taken"].max()) for fit in fits)])
        yield table([f"K = {dim}", *options["method"]], rows)
        for method, fit in zip(options["method"], fits, strict=True):
            yield f"{method} at K = {dim}: {verdict(fit, method, options['tolerance'])}"


def _cspmi(result: xr.Dataset, options: dict[str, Any]) -> Iterator[Any]:
    ranked = result.isel(family=np.argsort(-result["cspmi_mean"].values[:, 0].round(9), kind="stable"))
    rows = [
        [
            at["family"].item(),
            f"{int(at['pairs'])}/{int(at['pairs'] + at['missing_pairs'])}",
            *(
                _number(value, ".2f")
                for value in (
                    at["cspmi_mean"][0],
                    at["reported_cspmi_mean"],
                    at["pmi_mean"][0],
                    at["reported_pmi_mean"],
                    at["cspmi_variance"][0],
                    at["accuracy"][0],
                )
            ),
        ]
        for _, at in itertools.islice(_family_rows(ranked), result.sizes["family"])
    ]
    yield "Means over each family's pairs that occur. E19 is Ethayarajh et al. (2019). Intervals are 95%."
    yield table(["family", "pairs", "csPMI", "E19", "PMI", "E19", "variance", "accuracy"], rows)
    ours, theirs = _interval(result["variance_accuracy_r"]), float(result["reported_variance_accuracy_r"])
    yield f"Variance of csPMI against accuracy: r = {ours} (E19: {theirs:.2f})"
    yield f"λ‖x − y‖² = −csPMI + α, on {result.sizes['pair']:,} pairs drawn uniformly from those that occur:"
    yield f"  r = {_interval(result['distance_r'], '.3f')} (E19: {float(result['reported_distance_r'])})"
    yield f"  λ = {_interval(result['distance_lambda'], '.3g')}, α = {_interval(result['distance_alpha'])}"
    groups = zip(
        *(result[f"frequency_{name}"].values for name in ("least", "most", "questions", "accuracy")),
        strict=True,
    )
    yield table(
        ["P of the rarer pair", "questions", "accuracy"],
        [[f"{a:.2g} to {b:.2g}", n, _interval(c)] for a, b, n, c in groups],
    )
    if "four_words" in result:
        check = result["four_words"].to_series().map(lambda value: _number(value, ".3g"))
        a, b, x, y = options["words"]
        contexts = int(result["four_words"].sel(check="shared_contexts"))
        yield table(
            ["The theorem's conditions", "measured", "if exact"],
            [
                [
                    f"csPMI({a}, {b}) and csPMI({x}, {y})",
                    f"{check['cspmi_ab']} and {check['cspmi_xy']}",
                    "equal",
                ],
                [
                    f"csPMI({a}, {x}) and csPMI({b}, {y})",
                    f"{check['cspmi_ax']} and {check['cspmi_by']}",
                    "equal",
                ],
                ["coplanarity: third singular value over first", check["coplanarity"], 0],
                [f"log p(w|{a})/p(w|{b}) against log p(w|{x})/p(w|{y}): r", check["ratio_correlation"], 1],
                [
                    f"their rms gap, over {contexts:,} shared contexts",
                    check["ratio_rms_log_gap"],
                    0,
                ],
            ],
        )


def _bench(result: xr.Dataset, _: dict[str, Any]) -> Iterator[Any]:
    frame = result.to_dataframe()
    numpy = frame[frame["variant"] == "numpy"].set_index(["stage", "attributes", "precision"])["seconds"]
    rows = [
        [
            *(row.stage, row.variant, row.attributes, row.batch, row.precision),
            _number(row.compile_seconds, ".2f"),
            f"{1e3 * row.seconds:,.3f}",
            f"{numpy[row.stage, row.attributes, row.precision] / row.seconds:.3g}",
            _number(row.peak_bytes / 1e6, ".1f"),
        ]
        for stage in frame["stage"].unique()
        for row in frame[frame["stage"] == stage].itertuples()
    ]
    yield table(
        ["stage", "variant", "d", "batch", "precision", "compile s", "ms/trial", "× NumPy", "peak MB"],
        rows,
        2,
    )


_REPORTS = {
    "sweep": _sweep,
    "estimate": _estimate,
    "analyze": _analyze,
    "evaluate": _evaluate,
    "compare": _compare,
    "cspmi": _cspmi,
    "bench": _bench,
}


def report(result: xr.Dataset) -> None:
    """Print a result's tables, as the command line does."""
    require(result.attrs.get("kind") in _REPORTS, "Expected the dataset that a jaxsem study returned.")
    if result.data_vars:
        show(_REPORTS[result.attrs["kind"]](result, json.loads(result.attrs["options"])))
