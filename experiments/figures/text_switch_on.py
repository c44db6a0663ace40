"""Does the model predict the dimension at which a real family switches on?

In the model, the difference of a pair's rows of the PMI is the mode of their attribute, and the family needs
that mode. So the Rayleigh quotient of the mean difference should give its eigenvalue, and with that its rank.
On text, the large negative mode of word frequency pulls that quotient down. So we also take it within the
leading modes alone, which are all that an embedding sees.
"""

import numpy as np
import xarray as xr
from scipy import stats

import jaxsem

from ..run import Run
from ..style import THEORY, Made, as_text, panels


def _half_way(dims: np.ndarray, correct: np.ndarray) -> float:
    """Where the curve first reaches half of its peak, interpolated in log K."""
    first = int(np.argmax(correct >= correct.max() / 2))
    rise = slice(max(first - 1, 0), first + 1)
    return float(np.exp(np.interp(correct.max() / 2, correct[rise], np.log(dims[rise]))))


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
    figure, (whole, leading) = panels(2, width=4.8)
    for index, family in enumerate(data["family"].values):
        for ax, name in ((whole, "quotient"), (leading, "predicted")):
            ax.plot(data[name][index], data["measured"][index], "os"[index // 7 % 2], label=as_text(family))
    ends = 1, 1.5 * float(max(data["predicted"].max(), data["measured"].max()))
    leading.plot(ends, ends, label="as predicted", **THEORY)
    whole.set(yscale="log", xlabel="Rayleigh quotient", ylabel="$K$ at half the peak accuracy")
    leading.set(xscale="log", yscale="log", xlabel="predicted rank of the family's mode")
    whole.set_title(rf"all modes: Spearman's $\rho$ = {float(data['rho']):.2f}")
    leading.set_title(rf"leading modes: $\rho$ = {float(data['leading_rho']):.2f}")
    leading.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure, data
