"""The tables of `analyze`."""

import xarray as xr

from ...core.options import Record
from ..tables import Parts, family_rows, share, spread_out, table

MAX_COLUMNS = 6
SHOWN_MODES, SHOWN_WORDS = 5, 5


def tables(result: xr.Dataset, options: Record) -> Parts:
    dims = spread_out(result["dim"].values, MAX_COLUMNS)
    whose = "each family" if options["prune_family"] == "each" else "all families"
    titles = {"correct": "", "correct_pruned": f", with the pairs of {whose} pruned"}
    for target in result["target"].values:
        one = result.sel(target=target, dim=dims)
        for name in (name for name in titles if name in one):
            rows = [
                [
                    family,
                    f"{int(at['answered'])}/{int(at['total'])}",
                    *(share(value, at["answered"]) for value in at[name]),
                ]
                for family, at in family_rows(one)
            ]
            if name == "correct" and "echoed" in one:
                rows.append(
                    [
                        "own word nearest",
                        "",
                        *(share(value, one["answered"].sum()) for value in one["echoed"].sum("family")),
                    ]
                )
            yield f"Accuracy of {target} under {options['protocol']}{titles[name]}"
            yield table(["family", "answered", *(f"K={dim}" for dim in dims)], rows)
    words = one["extreme_words"].values[:SHOWN_MODES, :, :SHOWN_WORDS]
    yield f"Words at the ends of the top eigenvectors of {target}"
    yield table(
        ["", "one end", "the other"], [[mode, *map(" ".join, ends)] for mode, ends in enumerate(words, 1)], 3
    )


def tidy(result: xr.Dataset) -> xr.Dataset:
    counted = result[
        [name for name in ("correct", "correct_pruned", "echoed", "answered", "total") if name in result]
    ]
    answered = counted["answered"].where(counted["answered"] > 0)
    counted["accuracy"] = counted["correct"] / answered
    if "correct_pruned" in counted:
        counted["accuracy_pruned"] = counted["correct_pruned"] / answered
    return counted
