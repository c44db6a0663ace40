"""What `evaluate` prints."""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr

from ..core.options import Record
from .families import ENDS, accuracy, bounded, category_rows, coverage, family_rows, overall
from .tables import Parts, dimension_table, figure, interval, share, table

BASELINES = {
    "correct_only_c": "c alone",
    "correct_sum": "b + c",
    "correct_opposite": "c − (b − a)",
    "correct_reversed": "reversed",
}


def baselines(result: xr.Dataset) -> dict[str, str]:
    return {name: title for name, title in BASELINES.items() if name in result}


def similarities(result: xr.Dataset) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each file's name, its coverage, and ρ with its bounds."""
    for index in range(result.sizes.get("similarity", 0)):
        one = result.isel(similarity=index)
        known = f"{int(one['rated_known'])}/{int(one['rated_total'])}"
        yield one["similarity"].item(), known, bounded(one["rho"], one, "rho")


def tables(result: xr.Dataset, options: Record) -> Parts:
    yield from (_by_dimension if "dim" in result.dims else _at_one_dimension)(result, options)
    for columns in result.get("rated_columns", ()):
        yield f"Read {columns['similarity'].item()} from its columns {columns.item()}"


def _at_one_dimension(result: xr.Dataset, options: Record) -> Parts:
    rows = [
        [
            family,
            f"{round(float(at['correct']), 1):g}",
            int(at["answered"]),
            int(at["total"]),
            share(at["correct"], at["answered"]),
            # A result of an earlier release has no intervals.
            " to ".join(figure(at.get(f"accuracy_{end}", np.nan)) for end in ENDS) if at["answered"] else "–",
        ]
        for family, at in family_rows(result)
    ]
    protocol = options["protocol"]
    yield table(["family", "correct", "answered", "total", f"accuracy\n({protocol})", "95% interval"], rows)
    if "echoed" in result:
        echoed = share(result["echoed"].sum(), result["answered"].sum())
        yield f"The share of questions whose nearest word is one of their own: {echoed}"
    if others := baselines(result):
        yield "The accuracy beside Linzen's baselines, for a : b :: c : ?"
        yield table(
            ["family", "answered", protocol, *others.values()],
            [
                [family, coverage(at), *(figure(accuracy(at, name)) for name in ("correct", *others))]
                for family, at in family_rows(result)
            ],
        )
    if "rho" in result:
        yield table(
            ["word similarity", "pairs known", "Spearman's ρ [95% interval]"],
            [[name, known, interval(rho, ".3f")] for name, known, rho in similarities(result)],
        )


def _by_dimension(result: xr.Dataset, options: Record) -> Parts:
    total = overall(result)
    rows = [(family, coverage(at), accuracy(at).values) for family, at in family_rows(result)]
    rows += [(f"95% interval, {end}", "", total[f"accuracy_{end}"].values) for end in ENDS]
    further = {"echoed": "own word nearest"} if "echoed" in result else {}
    further |= {name: f"baseline: {title}" for name, title in baselines(result).items()}
    rows += [(title, "", accuracy(total, name).values) for name, title in further.items()]
    columns = "principal components" if options["order"] == "variance" else "columns"
    yield f"Accuracy of the first K {columns} under {options['protocol']}"
    yield dimension_table(["family", "answered"], result["dim"].values, rows)
    if "rho" in result:
        yield "Word similarity, as Spearman's ρ"
        rows = [(name, known, rho[0]) for name, known, rho in similarities(result)]
        yield dimension_table(["file", "pairs known"], result["dim"].values, rows)


def tidy(result: xr.Dataset) -> xr.Dataset:
    """Each row also has the bounds of its category and of all questions, and each file's ρ."""
    kept = result.drop_dims(["rank", "similarity"], errors="ignore")
    shape = result["rho"].dims[:-1] if "rho" in result else ()
    return kept.assign({f"rho_{name}": (shape, rho[0]) for name, _, rho in similarities(result)})


def _number(value: object) -> float | None:
    return None if math.isnan(number := float(value)) else number  # type: ignore[arg-type]


def _totals(scores: xr.Dataset) -> Record:
    correct, answered = float(scores["correct"]), int(scores["answered"])
    others = {name.removeprefix("correct_"): _number(accuracy(scores, name)) for name in baselines(scores)}
    return {
        "correct": correct,
        "answered": answered,
        "total": int(scores["total"]),
        "accuracy": correct / answered if answered else None,
        **({"echoed": float(scores["echoed"])} if "echoed" in scores else {}),
        **({"baselines": others} if others else {}),
    }


def _bounds(scores: xr.Dataset) -> list[float] | None:
    return [float(scores[f"accuracy_{end}"]) for end in ENDS] if scores["answered"] else None


def as_json(result: xr.Dataset) -> Record:
    if "dim" in result.dims:
        return {"dims": {str(dim): as_json(result.sel(dim=dim)) for dim in result["dim"].values}}
    groups = {
        "families": {str(name): result.sel(family=name) for name in result["family"].values},
        "categories": dict(category_rows(result)),
    }
    total = overall(result)
    found, intervals = _totals(total) | {"protocol": result.protocol}, {}
    for key, group in groups.items():
        if group:
            found[key] = {name: _totals(scores) for name, scores in group.items()}
            intervals[key] = {name: _bounds(scores) for name, scores in group.items()}
    found["intervals"] = {"all": _bounds(total), **intervals}
    if "rho" in result:
        found["similarity"] = {
            name: {
                "rho": _number(rho[0]),
                "interval": list(map(_number, rho[1:])),
                "known": int(result["rated_known"][index]),
                "total": int(result["rated_total"][index]),
                "columns": result["rated_columns"][index].item(),
            }
            for index, (name, _, rho) in enumerate(similarities(result))
        }
    return found
