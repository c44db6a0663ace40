"""The tables of `analyze`."""

import xarray as xr

from ..core.options import Record
from .families import accuracy, coverage, family_rows, overall
from .tables import Parts, dimension_table, table

SHOWN_MODES, SHOWN_WORDS = 5, 5


def tables(result: xr.Dataset, options: Record) -> Parts:
    whose = "each family" if options["prune_family"] == "each" else "all families"
    titles = {"correct": "", "correct_pruned": f", with the pairs of {whose} pruned"}
    for target in result["target"].values:
        one = result.sel(target=target)
        for name in (name for name in titles if name in one):
            rows = [(family, coverage(at), accuracy(at, name).values) for family, at in family_rows(one)]
            if name == "correct" and "echoed" in one:
                rows.append(("own word nearest", "", accuracy(overall(one), "echoed").values))
            yield f"Accuracy of the target {target} under the protocol {options['protocol']}{titles[name]}"
            yield dimension_table(["family", "answered"], result["dim"].values, rows)
    words = one["extreme_words"].values[:SHOWN_MODES, :, :SHOWN_WORDS]
    yield f"Words at the ends of the top eigenvectors of {target}"
    yield table(
        ["", "one end", "the other"], [[mode, *map(" ".join, ends)] for mode, ends in enumerate(words, 1)], 3
    )


def tidy(result: xr.Dataset) -> xr.Dataset:
    counted = result[
        [name for name in ("correct", "correct_pruned", "echoed", "answered", "total") if name in result]
    ]
    counted["accuracy"] = accuracy(counted)
    if "correct_pruned" in counted:
        counted["accuracy_pruned"] = accuracy(counted, "correct_pruned")
    return counted
