"""How much of a language model's token embeddings is the spectrum of the PMI?"""

from functools import cache, partial

import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import Made, panels

GROUPS = 8


@cache
def measure(run: Run) -> xr.Dataset:
    widest = run.size(300, 100)
    spectral = jaxsem.embed(run.counts, dim=widest, progress=False)
    dims = sorted(
        {dim for dim in (1, 3, 10, 30, 100, 300) if dim <= widest}
        | {run.token_vectors.embedding.vectors.shape[1]}
    )
    align = partial(jaxsem.align, other=run.token_vectors, questions=run.questions, dims=dims, progress=False)
    result = align(spectral)[["explained", "cka", "shared", "width"]].drop_attrs()

    # The jackknife leaves out each of several random groups of words in turn.
    groups = np.random.default_rng(0).permutation(len(spectral.words)) % GROUPS
    vectors = np.asarray(spectral.embedding.vectors)
    shares = []
    for group in range(GROUPS):
        kept = np.flatnonzero(groups != group)
        fewer = jaxsem.WordVectors([spectral.words[word] for word in kept], vectors[kept])
        shares.append(align(fewer)["explained"])
    return result.assign(explained_se=xr.concat(shares, "group").std("group") * (GROUPS - 1) ** 0.5)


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
