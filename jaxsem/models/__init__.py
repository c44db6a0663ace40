"""Models, their priors, closed forms and perturbations."""

from typing import TYPE_CHECKING

from ..core.registry import Registry

if TYPE_CHECKING:
    from .kind import ModelKind

MODELS: "Registry[ModelKind]" = Registry(__name__, "KIND", ["binary", "ternary", "correlated"])
