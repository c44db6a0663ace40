"""How much of a language model's token embeddings is the spectrum of the PMI?"""

from functools import cache

import xarray as xr

import jaxsem

from ..run import Run
from ..style import Made, panels


@cache
def measure(run: Run) -> xr.Dataset:
    widest = run.size(300, 100)
    spectral = jaxsem.embed(run.counts, dim=widest, progress=False)
    dims = sorted(
        {dim for dim in (1, 3, 10, 30, 100, 300) if dim <= widest}
        | {run.token_vectors.embedding.vectors.shape[1]}
    )
    result = jaxsem.align(spectral, run.token_vectors, run.questions, dims=dims, progress=False)
    return result[["explained", "cka", "shared", "width"]].drop_attrs()


def make(run: Run) -> Made:
    data = measure(run)
    name = run.language_model_name
    figure, ax = panels()
    labels = (
        f"of the PMI's first $K$, by {name}",
        f"of {name}'s first $K$, by the PMI's {int(data['width'][0])}",
    )
    for side, label in enumerate(labels):
        shares = data["explained"][side].sel(dim=slice(int(data["width"][side])))
        ax.plot(shares["dim"], shares, "o-", label=label)
    ax.set(
        xscale="log",
        ylim=(0, 1),
        xlabel="principal components $K$",
        ylabel="variance explained on held-out words",
    )
    ax.set_title(f"{int(data['shared']):,} shared words")
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.legend()
    return figure, data
