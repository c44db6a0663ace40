"""The plots of `analyze`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..style import COLOURS, band, dimension_axis, finish, literal, look, spectrum_axes


def overall(result: xr.Dataset, ax: Axes) -> None:
    for index, target in enumerate(result["target"].values):
        for name, suffix, dash in (("correct", "", "-"), ("correct_pruned", ", pairs pruned", "--")):
            if name in result:
                accuracy = result[name].sel(target=target).sum("family") / result["answered"].sum()
                band(
                    ax, result["dim"], accuracy, 0, f"{target}{suffix}", color=COLOURS[index], linestyle=dash
                )
    dimension_axis(ax, result["dim"].values)
    ax.set_title(
        f"{int(result['answered'].sum()):,} of {int(result['total'].sum()):,} questions answerable",
        fontsize="medium",
    )
    finish(ax, f"accuracy, {result.attrs['protocol']}", is_accuracy=True)


def families(result: xr.Dataset, ax: Axes) -> None:
    last = result.isel(target=-1, family=np.flatnonzero(result["answered"]))
    for index, family in enumerate(last["family"].values):
        one = last.isel(family=index)
        band(
            ax,
            last["dim"],
            one["correct"] / one["answered"],
            0,
            f"{literal(family)} ({int(one['answered'])})",
            **look(index),
        )
    dimension_axis(ax, last["dim"].values)
    ax.set_title(f"{last['target'].item()}, by family (questions answered)", fontsize="medium")
    finish(ax, f"accuracy, {result.attrs['protocol']}", is_accuracy=True)


def eigenvalues(result: xr.Dataset, ax: Axes) -> None:
    for index, target in enumerate(result["target"].values):
        values = result["eigenvalues"].sel(target=target)
        band(ax, result["rank"], values.where(values > 0), 0, target, **look(index))
    spectrum_axes(ax, result["rank"].values)


FIGURES = {"accuracy": overall, "families": families, "eigenvalues": eigenvalues}
