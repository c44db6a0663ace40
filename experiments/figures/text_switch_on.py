"""Does the model predict the dimension at which a real family switches on?

In the model, the difference of a pair's rows of the PMI is the mode of their attribute, and the family needs
that mode. So the Rayleigh quotient of the mean difference should give its eigenvalue, and with that its rank.
On text, the large negative mode of word frequency pulls that quotient down. So we also take it within the
leading modes alone, which are all that an embedding sees.
"""

from functools import cache

import numpy as np
import xarray as xr
from scipy import stats

import jaxsem

from ..run import Run
from ..style import COLOURS, Made, as_text, legend, panels


def _half_way(dims: np.ndarray, correct: np.ndarray) -> float:
    """Where the curve first reaches half of its peak, interpolated in log K."""
    first = int(np.argmax(correct >= correct.max() / 2))
    rise = slice(max(first - 1, 0), first + 1)
    return float(np.exp(np.interp(correct.max() / 2, correct[rise], np.log(dims[rise]))))


@cache
def measure(run: Run) -> xr.Dataset:
    result, target = run.text["cosadd"].sel(target="pmi"), jaxsem.target_matrix(run.counts, "pmi")
    spectrum = jaxsem.eigenpairs(target, run.size(300, 30))
    values, vectors = np.asarray(spectrum.values), np.asarray(spectrum.vectors)
    pairs = jaxsem.read_questions(run.questions).pairs(run.counts.words)
    families, rows = np.flatnonzero(result["correct"].max("dim")), []
    for family in families:
        first, second = (np.asarray(target.rows(words)).mean(0) for words in pairs[family].T)
        mode = (second - first) / np.linalg.norm(second - first)
        quotient = mode @ np.asarray(target.product(mode[:, None]))[:, 0]
        rank = 1 + (values > np.average(values, weights=(mode @ vectors) ** 2)).sum()
        rows.append((quotient, rank, _half_way(result["dim"].values, result["correct"].values[:, family])))
    columns = zip(("quotient", "predicted", "measured"), np.transpose(rows), strict=True)
    data = xr.Dataset(
        {name: ("family", each) for name, each in columns}, {"family": result["family"][families]}
    )
    # A larger eigenvalue means an earlier rank.
    predictors = {"rho": -data["quotient"], "leading_rho": data["predicted"]}
    return data.assign(
        {name: stats.spearmanr(each, data["measured"]).statistic for name, each in predictors.items()}
    )


def make(run: Run) -> Made:
    data = measure(run)
    shown = data.sortby("measured", ascending=False)
    names = list(map(as_text, shown["family"].values))
    figure, (leading, whole) = panels(2, height=4.6, sharey=True, width_ratios=(3, 2))
    leading.hlines(names, shown["predicted"], shown["measured"], color="0.8", zorder=0)
    leading.plot(shown["measured"], names, "o", markersize=6, label="measured: half of the peak accuracy")
    leading.plot(shown["predicted"], names, "D", label="predicted: the rank of the family's mode")
    leading.set(
        xscale="log", xticks=[5, 10, 20, 50, 100, 200], xlabel="dimension $K$ at which the family switches on"
    )
    leading.xaxis.set_major_formatter("{x:g}")
    whole.barh(names, shown["quotient"] / 1000, 0.5, color=COLOURS[1])
    whole.axvline(0, color="black", linewidth=0.8)
    whole.set_xlabel("Rayleigh quotient / 1,000")
    leading.set_title(rf"from the leading modes: Spearman's $\rho = {float(data['leading_rho']):.2f}$")
    whole.set_title(rf"from all modes: $\rho = {float(data['rho']):.2f}$")
    legend(leading)
    return figure, data
