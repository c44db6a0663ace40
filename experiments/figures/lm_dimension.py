"""Does a language model's accuracy rise and collapse with dimension, as the noisy model's does?"""

from functools import cache

import jax
import numpy as np
import xarray as xr

import jaxsem

from ..run import PROTOCOLS, Run
from ..style import Made, accuracy_axes, legend, overall, panels


def _noisy_model(run: Run) -> xr.Dataset:
    """The mean of a few trials at noise 1, up to half of V, where the positive eigenvalues end."""
    d = run.size(10, 5)
    dims, rows = np.unique(np.geomspace(1, 2 ** (d - 1), 20).round().astype(int)).tolist(), []
    for key in jax.random.split(jax.random.key(0), run.size(5, 1)):
        strength_key, noise_key = jax.random.split(key)
        model = jaxsem.BinaryModel(jaxsem.NormalPrior(0.5, 0.1)(strength_key, d))
        embedding = jaxsem.eigenpairs(jaxsem.add_noise(noise_key, model.log_ratio(), 1.0)).embedding()
        cosine, nearest = (
            jaxsem.score(embedding, model.questions(), dims, each, echoes=True) for each in PROTOCOLS
        )
        rows.append([cosine.accuracy, nearest.accuracy, np.sum(nearest.echoed, 1) / nearest.answered.sum()])  # type: ignore[arg-type]
    curves = zip((*PROTOCOLS, "echoed"), np.mean(rows, 0), strict=True)
    return xr.Dataset(
        {f"model_{name}": ("model_dim", values) for name, values in curves}, {"model_dim": dims}, {"d": d}
    )


@cache
def measure(run: Run) -> xr.Dataset:
    width = run.token_vectors.embedding.vectors.shape[1]
    dims = [dim for dim in (2, 3, 5, 10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 1000, 2000) if dim < width]
    data = xr.Dataset()
    for protocol in PROTOCOLS:
        result = jaxsem.evaluate(
            run.token_vectors, run.questions, dims=[*dims, width], protocol=protocol, progress=False
        )
        data[protocol] = overall(result)
        data.update({f"{protocol}_{end}": result[f"overall_accuracy_{end}"] for end in ("low", "high")})
    return data.assign(echoed=overall(result, "echoed"))


def make(run: Run) -> Made:
    data, noisy = measure(run), _noisy_model(run)
    figure, (real, model) = panels(2)
    for protocol in PROTOCOLS:
        real.plot(data["dim"], data[protocol], "o-", label=protocol)
        real.fill_between(
            data["dim"], data[f"{protocol}_low"], data[f"{protocol}_high"], alpha=0.18, linewidth=0
        )
        model.plot(noisy["model_dim"], noisy[f"model_{protocol}"], "o-", label=protocol)
    for ax, echoed in ((real, data["echoed"]), (model, noisy["model_echoed"])):
        ax.plot(echoed[echoed.dims[0]], echoed, "--", label="a, b or c is nearest")
    accuracy_axes(real, f"{run.language_model_name}, with 95% intervals", "principal components $K$")
    accuracy_axes(model, rf"the model at $d = {noisy.d}$, $\sigma = 1$")
    legend(real)
    return figure, data.merge(noisy)
