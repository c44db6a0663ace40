"""The plot of `bench`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .panels import on_one_panel
from .style import COLOURS, finish


@on_one_panel
def timings(result: xr.Dataset, ax: Axes) -> None:
    table = result.to_dataframe()
    first = table.iloc[0]
    base = table[(table["attributes"] == first["attributes"]) & (table["precision"] == first["precision"])]
    stages, variants = list(base["stage"].unique()), list(base.groupby(["variant", "batch"], sort=False))
    width = 0.8 / len(variants)
    for index, ((variant, batch), rows) in enumerate(variants):
        places = np.array([stages.index(stage) for stage in rows["stage"]]) + (index + 0.5) * width - 0.4
        label = f"{variant}, batch {batch}" if "vmap" in variant else variant
        ax.bar(places, 1e3 * rows["seconds"], width, label=label, color=COLOURS[index % len(COLOURS)])
    ax.set_xticks(range(len(stages)), stages)
    ax.set_yscale("log")
    ax.set_title(
        f"d = {first['attributes']}, {first['precision']}, {result.attrs['device']}", fontsize="medium"
    )
    finish(ax, "milliseconds for one trial")


FIGURES = {"timings": timings}
