"""This package holds the models, their priors, closed forms and perturbations."""

from .binary import BINARY
from .correlated import CORRELATED
from .ternary import TERNARY

# The models that have a name, for `--model` and `fit_model`.
MODELS = {"binary": BINARY, "ternary": TERNARY, "correlated": CORRELATED}
