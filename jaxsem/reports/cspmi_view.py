"""The tables of `cspmi`."""

from typing import cast

import numpy as np
import xarray as xr

from ..core.options import Record
from ..io.upgrades import without_narrow_intervals
from .recorded import model_line
from .tables import Parts, figure, interval, table


def tables(result: xr.Dataset, options: Record) -> Parts:
    result = without_narrow_intervals(result)
    yield from model_line(options)
    ranked = result.isel(family=np.argsort(-result["cspmi_mean"].values[:, 0].round(9), kind="stable"))
    rows = [
        [
            at["family"].item(),
            f"{int(at['pairs'])}/{int(at['pairs'] + at['missing_pairs'])}",
            *(
                figure(value, ".2f")
                for value in (
                    at["cspmi_mean"][0],
                    at["reported_cspmi_mean"],
                    at["pmi_mean"][0],
                    at["reported_pmi_mean"],
                    at["cspmi_variance"][0],
                )
            ),
            interval(at["accuracy"]),
        ]
        for at in (ranked.isel(family=index) for index in range(result.sizes["family"]))
    ]
    yield "Each mean is over those of the family's pairs that occur together. Brackets hold 95% intervals."
    yield "E19 marks the figures that Ethayarajh et al. (2019) report."
    yield table(["family", "pairs", "csPMI", "E19", "PMI", "E19", "variance", "accuracy"], rows)
    ours, theirs = interval(result["variance_accuracy_r"]), float(result["reported_variance_accuracy_r"])
    yield f"Variance of csPMI against accuracy: r = {ours} (E19: {theirs:.2f})"
    yield f"λ‖x − y‖² = −csPMI + α, on {result.sizes['pair']:,} pairs drawn uniformly from those that occur:"
    yield f"  r = {interval(result['distance_r'], '.3f')} (E19: {float(result['reported_distance_r'])})"
    yield f"  λ = {interval(result['distance_lambda'], '.3f')}, α = {interval(result['distance_alpha'])}"
    groups = zip(
        *(result[f"frequency_{name}"].values for name in ("least", "most", "questions", "accuracy")),
        strict=True,
    )
    yield table(
        ["P of the rarer pair", "questions", "accuracy"],
        [[f"{a:.2g} to {b:.2g}", n, interval(c)] for a, b, n, c in groups],
    )
    if "four_words" in result:
        check = result["four_words"].to_series().map(lambda value: figure(value, ".3g"))
        a, b, x, y = cast(list[str], options["words"])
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
                [f"their rms gap, over {contexts:,} shared contexts", check["ratio_rms_log_gap"], 0],
            ],
        )


def tidy(result: xr.Dataset) -> xr.Dataset:
    columns = xr.Dataset()
    for name, values in result.data_vars.items():
        if values.dims == ("family",):
            columns[name] = values
        elif values.dims == ("family", "bound"):
            for bound, suffix in (("estimate", ""), ("low", "_low"), ("high", "_high")):
                columns[f"{name}{suffix}"] = values.sel(bound=bound, drop=True)
    return columns
