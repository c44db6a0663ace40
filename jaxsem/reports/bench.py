"""Shows how long things take: `bench`, its check of a device, and the estimate of a dry run."""

import json

import pandas as pd
import xarray as xr

from ..core.options import Record
from .canvas import Canvas, bars
from .tables import Parts, figure, table


def _listed(result: xr.Dataset, *names: str) -> pd.DataFrame:
    return result[list(names)].to_dataframe(result[names[0]].dims).reset_index()


def check_tables(result: xr.Dataset) -> Parts:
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


def tables(result: xr.Dataset) -> Parts:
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
    header = ["stage", "variant", "d", "batch", "precision", "compile s", "ms/trial", "× NumPy", "peak MB"]
    yield table(header, rows, 2)


def estimate_tables(result: xr.Dataset) -> Parts:
    seconds = float(result["seconds"])
    short = f"{seconds / 60:.0f} min" if seconds > 120 else f"{seconds:.0f} s"
    time = f"{seconds / 3600:,.1f} h" if seconds > 7200 else short
    sizes = [f"{float(result[name]) / 1e6:,.1f} MB" for name in ("memory_bytes", "disk_bytes")]
    row = [f"{int(result['trials']):,}", time, *sizes]
    yield table(["trials", "time", "memory beyond JAX's own", "disk"], [row], 0)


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


def timings(result: xr.Dataset, canvas: Canvas) -> None:
    frame = result.to_dataframe()
    d, precision = frame[["attributes", "precision"]].iloc[0]
    frame = frame[(frame["attributes"] == d) & (frame["precision"] == precision)]
    stages = list(frame["stage"].unique())
    series = {}
    for (variant, batch), rows in frame.groupby(["variant", "batch"], sort=False):
        name = f"{variant}, batch {batch}" if "vmap" in variant else variant
        series[name] = [1e3 * rows.set_index("stage")["seconds"].reindex(stages)]
    title = f"d = {d}, {precision}, {result.device}"
    bars(canvas.single(ylabel="milliseconds for one trial", yscale="log", title=title), stages, series)
