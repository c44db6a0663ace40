"""Each kind of result as one tidy table, for `summary.csv`."""

from typing import Any

import xarray as xr

from ..engine.summary import summarize


def _sweep(result: xr.Dataset) -> xr.Dataset:
    summary = summarize(result[[name for name in result.data_vars if str(name).startswith("accuracy")]])
    return summary[["accuracy_mean", "accuracy_se", "accuracy_count"]]


def _analyze(result: xr.Dataset) -> xr.Dataset:
    table = result[
        [name for name in ("correct", "correct_pruned", "echoed", "answered", "total") if name in result]
    ]
    answered = table["answered"].where(table["answered"] > 0)
    table["accuracy"] = table["correct"] / answered
    if "correct_pruned" in table:
        table["accuracy_pruned"] = table["correct_pruned"] / answered
    return table


def _compare(result: xr.Dataset) -> xr.Dataset:
    finals = [
        name
        for name, values in result.data_vars.items()
        if not {"step", "rank", "attribute"} & set(values.dims)
    ]
    return result[finals]


def _cspmi(result: xr.Dataset) -> xr.Dataset:
    table = xr.Dataset()
    for name, values in result.data_vars.items():
        if values.dims == ("family",):
            table[name] = values
        elif values.dims == ("family", "bound"):
            for bound, suffix in (("estimate", ""), ("low", "_low"), ("high", "_high")):
                table[f"{name}{suffix}"] = values.sel(bound=bound, drop=True)
    return table


def tidy_table(result: xr.Dataset) -> Any:
    """A pandas table with one row for each observation."""
    kind = result.attrs["kind"]
    if kind == "bench":
        return result.to_dataframe().reset_index(drop=True)
    table = {"sweep": _sweep, "analyze": _analyze, "compare": _compare, "cspmi": _cspmi}[kind](result)
    order = next(iter(table.data_vars.values())).dims
    return table.to_dataframe(order).reset_index()
