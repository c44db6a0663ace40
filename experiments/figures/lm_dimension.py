"""Does a language model's accuracy rise and collapse with dimension, as the noisy model's does?"""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

import jaxsem

from ..run import PROTOCOLS, Run
from ..style import Made, accuracy_axes, legend, mark_dimension, overall, panels

CURVES = (*PROTOCOLS, "echoed")


def _noisy_model(run: Run) -> xr.Dataset:
    """Return the means of a few trials at noise 1, up to half of V, where the positive eigenvalues end."""
    d = run.size(10, 5)
    dims = np.unique(np.geomspace(1, 2 ** (d - 1), 20).round().astype(int)).tolist()
    analogies = jaxsem.AnalogyTrial(attributes=d, strengths="normal:0.5,0.1", noise=1.0, dims=dims)

    def trial(key: jax.Array) -> dict[str, jax.Array]:
        drawn = analogies.run(key)
        cosadd = jaxsem.score(drawn.embedding, drawn.questions, dims, "cosadd")
        nearest = jaxsem.score(drawn.embedding, drawn.questions, dims, "nearest", echoes=True)
        echoed = jnp.asarray(nearest.echoed).sum(1) / nearest.answered.sum()
        return {"cosadd": cosadd.accuracy, "nearest": nearest.accuracy, "echoed": echoed}

    axes = {name: {"model_dim": dims} for name in CURVES}
    result = jaxsem.monte_carlo(trial, realizations=run.size(5, 1), axes=axes, progress=False)
    summary = jaxsem.summarize(result)
    return xr.Dataset({f"model_{name}": summary[f"{name}_mean"] for name in CURVES}, attrs={"d": d})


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
        data[f"correct_{protocol}"] = result["correct"]
        data.update({f"{protocol}_{end}": result[f"overall_accuracy_{end}"] for end in ("low", "high")})
    return data.assign(echoed=overall(result, "echoed"), echoes=result["echoed"], answered=result["answered"])


def make(run: Run) -> Made:
    data = measure(run)
    noisy = _noisy_model(run)
    figure, (real, model) = panels(2, sharey=True)
    for protocol in PROTOCOLS:
        real.plot(data["dim"], data[protocol], "o-", label=f"right under {protocol}")
        real.fill_between(
            data["dim"], data[f"{protocol}_low"], data[f"{protocol}_high"], alpha=0.18, linewidth=0
        )
        model.plot(noisy["model_dim"], noisy[f"model_{protocol}"], "o-", label=f"right under {protocol}")
    for ax, echoed in ((real, data["echoed"]), (model, noisy["model_echoed"])):
        ax.plot(echoed[echoed.dims[0]], echoed, "--", label="a, b or c is nearest")
    accuracy_axes(real, f"{run.language_model_name}, with 95% intervals", "principal components $K$")
    accuracy_axes(model, rf"the model at $d = {noisy.d}$, $\sigma = 1$")
    mark_dimension(model, noisy.d)
    real.set_ylabel("share of the questions")
    model.label_outer()
    legend(model)
    return figure, data.merge(noisy)
