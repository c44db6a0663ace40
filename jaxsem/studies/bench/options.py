"""The options of `bench`."""

from pathlib import Path

from ...core.options import Option
from ...core.parsing import Several, choice, several, switch, whole_from
from ...errors import whole
from ..options import Idle, Saving

STAGES = ("matrix", "eigh", "score", "trial", "train")
PRECISIONS = ("float32", "float64")
MAX_ATTRIBUTES, MAX_CHECKED_ATTRIBUTES = 11, 12


class BenchOptions(Saving):
    attributes: Option[Several[int], tuple[int, ...]] = Option(
        several(whole_from(3, MAX_CHECKED_ATTRIBUTES)),
        "The numbers of attributes to time. The first value of each list makes the base case, and each "
        "other value changes just that.",
        (7, 6, 8),
        shown="7,6,8, or 8,10,12 with --check",
    )
    batch: Option[Several[int], tuple[int, ...]] = Option(
        several(whole_from(1, 1 << 14)), "The batch sizes to time under vmap.", (4, 16)
    )
    precision: Option[Several[str], tuple[str, ...]] = Option(
        several(choice(PRECISIONS)),
        "The precisions to time: float32, float64 or both.",
        PRECISIONS,
        shown="both, or float32 with --check",
    )
    stages: Option[Several[str], tuple[str, ...]] = Option(
        several(choice(STAGES)), "The stages to time: any of matrix, eigh, score, trial and train.", STAGES
    )
    check: Option[bool, bool] = Option(
        switch,
        "Test every solver, scoring kernel and objective on the device against float64 NumPy, and then "
        "measure how many trials it runs in a minute. A mismatch is an error. No folder is written.",
        False,
        flag="--check",
    )

    def validate(self) -> None:
        super().validate()
        if self.check:
            self.settle(attributes=(8, 10, 12), precision="float32")
        else:
            whole("attributes", max(self.attributes), 3, MAX_ATTRIBUTES)

    def idle(self) -> Idle:
        yield from super().idle()
        if self.check:
            is_default = self.out == Path(str(self.declared["out"].flag_default).format(command="bench"))
            for name in ("batch", "stages", "force", *["out"] * (not is_default)):
                yield name, "with --check"
