"""The options of `evaluate`."""

from ..options import Asking, VectorInput


class EvaluateOptions(Asking, VectorInput):
    pass
