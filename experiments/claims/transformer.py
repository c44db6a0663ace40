"""What the network of the transformer tutorial learns."""

from collections.abc import Iterator
from typing import Any

import xarray as xr

import jaxsem

from ..manual.tutorials import BLOCK, DOCS
from ..run import Run
from .claim import SAME, Claim, at_least, at_most
from .estimates import Estimate

SOURCE = "The tutorial"


def _train_networks(run: Run) -> xr.Dataset:
    """Run the tutorial's own trial, which its blocks define before they first call `monte_carlo`."""
    page = DOCS / "tutorial-transformer.md"
    names: dict[str, Any] = {"__name__": "__main__"}
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        if "monte_carlo(" in block["code"]:
            break
        exec(compile(block["code"], page, "exec"), names)
    options = run.size({}, {"steps": 3})
    return jaxsem.monte_carlo(
        lambda key: names["trial"](key, **options),
        realizations=run.size(16, 2),
        axes=names["axes"],
        progress=False,
    )


def _estimate(summary: xr.Dataset, name: str) -> Estimate:
    return Estimate(*(float(summary[f"{name}_{part}"]) for part in ("mean", "se", "count")))


def claims(run: Run) -> Iterator[Claim]:
    result = _train_networks(run)
    steps = result["appears"]
    others = steps.rename(strength="other")
    # Kendall's τ counts a pair as 1 if its stronger attribute came first, and as −1 if it came last.
    is_pair = steps["strength"] > others["other"]
    tau = xr.ufuncs.sign(others - steps).where(is_pair).mean(["strength", "other"])
    summary = jaxsem.summarize(result.assign(tau=tau, in_order=(tau == 1).astype(float)))

    worst = summary.sel(context=summary["excess_mean"].idxmax())
    yield at_most(
        "A one-layer transformer comes within 0.03 nats of the best loss.",
        "The mean KL divergence from `next_word`, at the worst length of context from 1 to 16.",
        SOURCE,
        _estimate(worst, "excess"),
        0.03,
    )
    accuracy = "The mean accuracy under `nearest`, at full width."
    for side, measure in {"input": accuracy, "output": SAME}.items():
        at = summary.sel(side=side)
        text = f"Its {side} embeddings solve the analogies."
        yield at_least(text, measure, SOURCE, _estimate(at, "accuracy"), 0.99)
    exact = "The share of networks in which all five attributes appear in that order."
    for side, measure in {"input": exact, "output": SAME}.items():
        at = summary.sel(side=side)
        text = f"Its {side} embeddings learn the attributes in the order of their strengths."
        yield at_least(text, measure, SOURCE, _estimate(at, "in_order"), 0.9)
    tendency = "The mean of Kendall's τ between an attribute's strength and how early it appears."
    for side, measure in {"input": tendency, "output": SAME}.items():
        at = summary.sel(side=side)
        text = f"Its {side} embeddings tend to learn stronger attributes first."
        yield at_least(text, measure, SOURCE, _estimate(at, "tau"), 0.2)
