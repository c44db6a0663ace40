"""Does the model predict the dimension at which a real family switches on?

In the model, the difference of a pair's rows of the PMI is the mode of their attribute, and the family needs
that mode. So the Rayleigh quotient of the mean difference should give its eigenvalue, and with that its rank.
On text, the large negative mode of word frequency pulls that quotient down. So we also take it within the
leading modes alone, which are all that an embedding sees.
"""

from functools import cache
from itertools import cycle

import numpy as np
import xarray as xr
from scipy import stats

import jaxsem

from ..run import Run
from ..style import COLOURS, THEORY, Made, as_text, legend, panels


def _half_way(dims: np.ndarray, correct: np.ndarray) -> float:
    """Return the K at which the curve first reaches half of its peak, interpolated in log K."""
    first = int(np.argmax(correct >= correct.max() / 2))
    rise = slice(max(first - 1, 0), first + 1)
    return float(np.exp(np.interp(correct.max() / 2, correct[rise], np.log(dims[rise]))))


@cache
def measure(run: Run) -> xr.Dataset:
    result = run.text["cosadd"].sel(target="pmi")
    target = jaxsem.target_matrix(run.counts, "pmi")
    spectrum = jaxsem.eigenpairs(target, run.size(300, 30))
    values = np.asarray(spectrum.values)
    vectors = np.asarray(spectrum.vectors)
    pairs = jaxsem.read_questions(run.questions).pairs(run.counts.words)
    families = np.flatnonzero(result["correct"].max("dim"))
    rows = []
    for family in families:
        first, second = (np.asarray(target.rows(words)).mean(0) for words in pairs[family].T)
        mode = (second - first) / np.linalg.norm(second - first)
        quotient = mode @ np.asarray(target.product(mode[:, None]))[:, 0]
        rank = 1 + (values > np.average(values, weights=(mode @ vectors) ** 2)).sum()
        rows.append((quotient, rank, _half_way(result["dim"].values, result["correct"].values[:, family])))
    columns = zip(("quotient", "predicted", "measured"), np.transpose(rows), strict=True)
    data = xr.Dataset(
        {name: ("family", column) for name, column in columns}, {"family": result["family"][families]}
    )
    # A larger eigenvalue means an earlier rank.
    predictors = {"rho": -data["quotient"], "leading_rho": data["predicted"]}
    return data.assign(
        {name: stats.spearmanr(values, data["measured"]).statistic for name, values in predictors.items()}
    )


def make(run: Run) -> Made:
    data = measure(run)
    figure, (leading, whole) = panels(2, height=4.9, sharey=True)
    for index, colour, marker in zip(range(data.sizes["family"]), cycle(COLOURS), cycle("os^vD")):
        at = data.isel(family=[index])
        # Open markers keep families apart that lie on one another.
        style = {"color": colour, "fillstyle": "none", "markersize": 7, "markeredgewidth": 1.5}
        leading.plot(at["predicted"], at["measured"], marker, label=as_text(at["family"].item()), **style)
        whole.plot(at["quotient"] / 1000, at["measured"], marker, **style)

    dims = np.concatenate([data["predicted"].values, data["measured"].values])
    limits = (dims.min() / 1.4, dims.max() * 1.4)
    leading.plot(limits, limits, label="measured = predicted", **THEORY)
    leading.set(xscale="log", yscale="log")
    for axis in (leading.xaxis, leading.yaxis):
        axis.set_ticks([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000])
        axis.set_major_formatter("{x:,g}")
    leading.minorticks_off()
    leading.set(xlim=limits, ylim=limits)
    leading.set_xlabel("predicted $K$: the rank of the family's mode")
    leading.set_ylabel("measured switch-on $K$")
    leading.set_title(rf"(a) from the leading modes: Spearman's $\rho = {float(data['leading_rho']):.2f}$")
    # A larger eigenvalue predicts a smaller K, so a good prediction rises to the right in both panels.
    whole.invert_xaxis()
    whole.set_xlabel("Rayleigh quotient / 1,000, decreasing")
    whole.set_title(rf"(b) from all modes: $\rho = {float(data['rho']):.2f}$")
    legend(leading, ncols=3)
    return figure, data
