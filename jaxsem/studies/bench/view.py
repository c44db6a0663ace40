"""The tables of `bench`."""

import json

import xarray as xr

from ...core.options import Record
from ..tables import Parts, figure, table


def tables(result: xr.Dataset, _: Record) -> Parts:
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
    cases = json.loads(result.to_dataframe().to_json(orient="records", double_precision=15))
    return {"device": result.device, "versions": json.loads(result.versions), "cases": cases}
