"""The options of commands that take either a corpus or a model."""

from ..core.choices import ProtocolName
from ..core.options import Option, Record, argument
from ..core.parsing import as_given
from ..errors import require
from ..studies.options import Asking, Idle, Scoring, TextInput
from ..text.rules import Rules
from .options import ModelOptions, Study, TrialOptions, axes_of, study_from


class ModelOrText(Asking, TextInput, TrialOptions):
    """For commands that study either a corpus or one point of a model's grid."""

    source: Option[object, object] = argument(
        as_given,
        "A counts file or a corpus. Without it, a model is studied.",
        kw_only=False,
        default=None,
        in_python="Or `Counts`.",
        words=-1,
        metavar="INPUT",
    )
    protocol: Option[ProtocolName, ProtocolName] = Scoring.varied(
        "protocol", default=None, shown="nearest for a model, cosadd for text"
    )

    def validate(self) -> None:
        require(
            not hasattr(self.source, "all_questions"),
            "A model is not given as the source. Pass model=lambda key, strengths: your_model.",
        )
        if self.source is None:
            self.refuse(Rules.declared, "applies to text. Give a corpus.")
        else:
            self.refuse(ModelOptions.declared, "applies to a model, not to text.")
        self.settle(protocol="nearest" if self.source is None else "cosadd")
        super().validate()
        for axis, values in axes_of(self).items():
            require(len(values) == 1, f"This command takes one value of {axis}, where sweep takes several.")

    def idle(self) -> Idle:
        yield from super().idle()
        if self.source is None:
            yield "questions", "on a model, which has its own"

    def record(self) -> Record:
        unused = () if self.source is None else ModelOptions.declared
        return {name: value for name, value in super().record().items() if name not in unused}

    def as_study(self, **fixed: object) -> Study:
        """These commands always form the matrix, which naming a solver ensures."""
        values = {name: getattr(self, name) for name in TrialOptions.declared}
        return study_from(values | {"solver": "eigh"} | fixed)


# Version 1 recorded these options of a sweep for such commands too.
SWEEP_ONLY = Study.declared.keys() - TrialOptions.declared.keys()
