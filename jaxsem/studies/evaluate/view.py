"""What `evaluate` prints."""

import xarray as xr

from ...core.options import Record
from ..tables import Parts, family_rows, share, table


def tables(result: xr.Dataset, options: Record) -> Parts:
    rows = [
        [
            family,
            f"{round(float(at['correct']), 1):g}",
            int(at["answered"]),
            int(at["total"]),
            share(at["correct"], at["answered"]),
        ]
        for family, at in family_rows(result)
    ]
    yield table(["family", "correct", "answered", "total", f"accuracy ({options['protocol']})"], rows)
    if "echoed" in result:
        echoed = share(result["echoed"].sum(), result["answered"].sum())
        yield f"The share of questions whose nearest word is one of their own: {echoed}"


def _totals(scores: xr.Dataset) -> Record:
    correct, answered = float(scores["correct"]), int(scores["answered"])
    return {
        "correct": correct,
        "answered": answered,
        "total": int(scores["total"]),
        "accuracy": correct / answered if answered else None,
        **({"echoed": float(scores["echoed"])} if "echoed" in scores else {}),
    }


def as_json(result: xr.Dataset) -> Record:
    families = {str(name): _totals(result.sel(family=name)) for name in result["family"].values}
    return _totals(result.sum("family")) | {"protocol": result.protocol, "families": families}
