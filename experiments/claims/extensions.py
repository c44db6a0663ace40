"""Our own claims, beyond the papers: the theory of the curve, other factors, and uneven vocabularies."""

from collections.abc import Iterator

from ..figures import breakdown_law, factors, prediction, senses, word_frequency
from ..run import Run
from ..style import TRIALS
from .claim import Claim, at_least, at_most, near


def claims(run: Run) -> Iterator[Claim]:
    for group in (_breakdown, _prediction, _factors, _frequency, _senses):
        yield from group(run)


def _breakdown(run: Run) -> Iterator[Claim]:
    data, where = breakdown_law.measure(run), "our breakdown law"
    ratios = (data["breakdown_dim_mean"] - data["d"]) / data["margin"]
    yield near(
        "Breakdown is at K ≈ d + γ·2^(d/2)/σ (median of measured / predicted K − d)",
        where,
        ratios.median(),
        1,
        0.1,
    )
    miss = abs(data["breakdown_dim_mean"] / data["predicted"] - 1).max()
    yield at_most("… wherever analogies break down at all (largest relative miss of K)", where, miss, 0.1)


def _prediction(run: Run) -> Iterator[Claim]:
    data, where = prediction.measure(run), "our prediction"
    inside = data.where(data["is_large"] & data["is_clear"])
    yield at_most(
        "The noisy spectrum follows its formula (largest relative error)",
        where,
        inside["eigenvalue_error"].max(),
        0.03,
    )
    yield at_most(
        "Accuracy follows its formula at every K ≥ d (largest error)", where, inside["error"].max(), 0.05
    )
    outside = data["error"].where(inside["error"].isnull())
    yield at_most("… even with few attributes, or one near its threshold", where, outside.max(), 0.05)


def _factors(run: Run) -> Iterator[Claim]:
    accuracy, where = factors.measure(run)["accuracy"].sel(noise=0).mean(TRIALS), "our factors"

    def with_modes(shape: str, count: int) -> float:
        return float(accuracy.sel(factor=shape, dim=factors.BINARY + count))

    yield at_least(
        "Analogies are exact in a cycle, a line and a tree (least accuracy)",
        where,
        accuracy.isel(dim=-1).min(),
        0.999,
    )
    yield at_least(
        "A cycle of 12 needs only 2 of its 11 modes (accuracy)", where, with_modes("cycle:12", 2), 0.99
    )
    yield at_least("A line of 12 needs only 1", where, with_modes("line:12", 1), 0.99)
    yield near(
        "A tree needs its finest splits (accuracy without them)", where, with_modes("tree:2x3", 3), 0.5, 0.01
    )


def _frequency(run: Run) -> Iterator[Claim]:
    data, where = word_frequency.measure(run), "our word frequency"
    even, uneven = map(word_frequency.pairs_needed, data["accuracy"].transpose("zipf", ...))
    frequent, _, rare = map(word_frequency.pairs_needed, data["by_group"].transpose("group", ...))
    yield at_least(
        "Zipf's law calls for more text (pairs for half accuracy, against even words)",
        where,
        uneven / even,
        2,
    )
    yield at_least("… and rare words for more than frequent ones", where, rare / frequent, 2)


def _senses(run: Run) -> Iterator[Claim]:
    data, where = senses.measure(run), "our senses"
    yield at_least(
        "A merged word is a weighted sum of its senses (mean cosine)", where, data["cosine"].mean(), 0.95
    )
    share = data["rarer_weight"] / (data["rarer_weight"] + data["commoner_weight"])
    yield at_least(
        "Its rarer sense weighs more than its share of occurrences (median ratio)",
        where,
        (share / data["rarer_share"]).median(),
        1,
    )
