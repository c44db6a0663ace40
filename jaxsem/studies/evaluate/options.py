"""The options of `evaluate`."""

from ...core.options import Option
from ..options import Asking, Saving, VectorInput


class EvaluateOptions(Asking, VectorInput):
    progress: Option[bool, bool] = Saving.varied(
        "progress", help="Show progress on stderr, if scoring takes long."
    )
