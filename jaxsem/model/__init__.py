"""Attribute models, their priors, closed forms and perturbations."""

from typing import Any

from .binary import BinaryModel
from .correlated import CorrelatedModel
from .ternary import TernaryModel

MODELS: dict[str, Any] = {"binary": BinaryModel, "ternary": TernaryModel, "correlated": CorrelatedModel}
