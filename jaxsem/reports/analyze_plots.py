"""The plots of `analyze`."""

import xarray as xr
from matplotlib.axes import Axes

from .family_plots import family_curves, overall_curves
from .panels import Canvas, on_one_panel
from .style import COLOURS, band, dimension_axis, finish, look, spectrum_axes


@on_one_panel
def overall(result: xr.Dataset, ax: Axes) -> None:
    for index, target in enumerate(result["target"].values):
        for name, suffix, dash in (("correct", "", "-"), ("correct_pruned", ", pairs pruned", "--")):
            if name in result:
                accuracy = result[name].sel(target=target).sum("family") / result["answered"].sum()
                band(
                    ax, result["dim"], accuracy, 0, f"{target}{suffix}", color=COLOURS[index], linestyle=dash
                )
    overall_curves(result.sel(target=target), ax, f", {target}")
    dimension_axis(ax, result["dim"].values)
    finish(ax, f"accuracy, {result.attrs['protocol']}", is_accuracy=True)


def families(result: xr.Dataset, canvas: Canvas) -> Axes:
    last = result.isel(target=-1)
    return family_curves(last, canvas, f"{last['target'].item()}, ")


@on_one_panel
def eigenvalues(result: xr.Dataset, ax: Axes) -> None:
    for index, target in enumerate(result["target"].values):
        values = result["eigenvalues"].sel(target=target)
        band(ax, result["rank"], values.where(values > 0), 0, target, **look(index))
    spectrum_axes(ax, result["rank"].values)


FIGURES = {"accuracy": overall, "families": families, "eigenvalues": eigenvalues}
