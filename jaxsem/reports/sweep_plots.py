"""The plots of `sweep`."""

from typing import cast

from ..core.options import Record
from ..simulation.vary import AXES
from .recorded import varied_in
from .sweep_collapse import can_collapse, collapse
from .sweep_curves import accuracy, eigenvalues
from .sweep_geometry import geometry
from .sweep_points import breakdown, heatmap

FIGURES = {each.__name__: each for each in (accuracy, eigenvalues, breakdown, heatmap, collapse, geometry)}


def saved(options: Record) -> list[str]:
    """Each plot takes a second or so, so a study saves only those that answer its question."""
    varied = varied_in(options)
    axes = {name: cast(list[object], options[name] or []) for name in AXES} | dict(varied)
    spanned = sum(len(values) > 1 for values in axes.values()) if varied else 0
    wanted = {
        "breakdown": spanned > 0,
        "heatmap": spanned > 0,
        "collapse": spanned > 0 and can_collapse(options),
        "geometry": bool(options["factors"]),
    }
    return [name for name in FIGURES if wanted.get(name, True)]
