"""Why, and from which dimension on, king − man + woman ≈ queen.

The names in `__all__` are the public interface. All submodules but `theory` are private.
"""

from importlib import import_module
from typing import Any

# Names are imported on first use, so that `jaxsem --help` and `jaxsem count` do not wait for JAX.
_HOMES = {
    "core.errors": ("JaxsemError",),
    "core.spectrum": ("Embedding", "Spectrum"),
    "core.questions": ("Questions", "Scores"),
    "model.base": ("AttributeModel",),
    "model.binary": ("BinaryModel",),
    "model.ternary": ("TernaryModel",),
    "model.correlated": ("CorrelatedModel",),
    "model.priors": ("FixedPrior", "NormalPrior", "UniformPrior"),
    "model.perturb": ("add_noise", "draw_pairs", "keep_words", "prune_pairs"),
    "model.fitting": ("ModelFit", "fit_model"),
    "corpus.counts": ("Counts",),
    "corpus.counting": ("count",),
    "linalg.targets": ("target_matrix",),
    "linalg.eigen": ("eigenpairs",),
    "training.objectives": ("L2", "SGNS", "GloVe", "Objective"),
    "training.trainer": ("Training", "train"),
    "vectors.word_vectors": ("WordVectors",),
    "analogy.question_files": ("read_questions",),
    "analogy.scorer": ("score",),
    "studies.simulation.study": ("Study",),
    "studies.simulation.trial": ("Trial",),
    "studies.sweep.run": ("rebuild_trial", "sweep"),
    "engine.summary": ("summarize",),
    "studies.results": ("load_result",),
    "studies.reports": ("report",),
    "studies.analyze.run": ("analyze",),
    "studies.embed.run": ("embed",),
    "studies.evaluate.run": ("evaluate", "query"),
    "studies.cspmi.run": ("cspmi",),
    "studies.compare.run": ("compare",),
    "studies.bench.run": ("bench",),
    "studies.plots": ("plot",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted([*_HOME_OF, "theory"])


def __getattr__(name: str) -> Any:
    if name == "theory":
        return import_module(".theory", __name__)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOME_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
