"""The tables of `bench`."""

import json

import pandas as pd
import xarray as xr

from ..core.options import Record
from .tables import Parts, figure, table


def _checks(result: xr.Dataset) -> Parts:
    rows = [
        [
            row.check,
            row.precision,
            f"{row.error:.1e}",
            f"{row.tolerance:g}",
            "ok" if row.passed else "MISMATCH",
        ]
        for row in _listed(result, "error", "tolerance", "passed").itertuples()
    ]
    yield table(["check", "precision", "error", "tolerance", ""], rows, 2)
    yield "A kernel's error is a number of questions. The other errors are relative to the largest value."
    if "trials_a_minute" in result:
        rates = _listed(result, "trials_a_minute").itertuples()
        rows = [[row.precision, row.attributes, f"{row.trials_a_minute:,.0f}"] for row in rates]
        yield table(["precision", "d", "trials a minute"], rows)
        yield f"On {result.device}: the PMI with noise 0.1, at all dimensions and on all questions."


def _listed(result: xr.Dataset, *names: str) -> pd.DataFrame:
    return result[list(names)].to_dataframe(result[names[0]].dims).reset_index()


def tables(result: xr.Dataset, _: Record) -> Parts:
    if result.attrs["kind"] == "check":
        yield from _checks(result)
        return
    frame = result.to_dataframe()
    numpy = frame[frame["variant"] == "numpy"].set_index(["stage", "attributes", "precision"])["seconds"]
    rows = [
        [
            *(row.stage, row.variant, row.attributes, row.batch, row.precision),
            figure(row.compile_seconds, ".2f"),
            f"{1e3 * row.seconds:,.3f}",
            f"{numpy[row.stage, row.attributes, row.precision] / row.seconds:.3g}",
            figure(row.peak_bytes / 1e6, ".1f"),
        ]
        for stage in frame["stage"].unique()
        for row in frame[frame["stage"] == stage].itertuples()
    ]
    yield table(
        ["stage", "variant", "d", "batch", "precision", "compile s", "ms/trial", "× NumPy", "peak MB"],
        rows,
        2,
    )


def tidy(result: xr.Dataset) -> xr.Dataset:
    return result


def as_json(result: xr.Dataset) -> Record:
    if result.attrs["kind"] == "check":
        parts = {"checks": _listed(result, "error", "tolerance", "passed")}
        parts |= {"rates": _listed(result, "trials_a_minute")} if "trials_a_minute" in result else {}
    else:
        parts = {"cases": result.to_dataframe()}
    listed = {
        name: json.loads(part.to_json(orient="records", double_precision=15)) for name, part in parts.items()
    }
    return {"device": result.device, "versions": json.loads(result.versions)} | listed
