"""The options of `bench`."""

from pathlib import Path

from ...core.errors import whole
from ...core.options import Option
from ...core.parsing import Several, choice, several, switch, whole_from
from ..options import Idle, Saving

STAGES = ("matrix", "eigh", "score", "trial", "train")
PRECISIONS = ("float32", "float64")
MAX_ATTRIBUTES, MAX_CHECKED_ATTRIBUTES = 11, 12


class BenchOptions(Saving):
    attributes: Option[Several[int], tuple[int, ...]] = Option(
        several(whole_from(3, MAX_CHECKED_ATTRIBUTES)),
        "Values of d. The first of each list makes the base case.",
        (7, 6, 8),
        shown="7,6,8, or 8,10,12 with --check",
    )
    batch: Option[Several[int], tuple[int, ...]] = Option(
        several(whole_from(1, 1 << 14)), "Batch sizes for vmap.", (4, 16)
    )
    precision: Option[Several[str], tuple[str, ...]] = Option(
        several(choice(PRECISIONS)), "Precisions.", PRECISIONS, shown="both, or float32 with --check"
    )
    stages: Option[Several[str], tuple[str, ...]] = Option(several(choice(STAGES)), "What to time.", STAGES)
    check: Option[bool, bool] = Option(
        switch,
        "Run every solver, kernel and objective on the device against float64 references, and measure the "
        "trials a minute of a sweep. A mismatch is an error. No folder is written.",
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
