"""Results as the commands record and save them."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from ..core.options import Options, Record
from ..io.output import require_writable
from ..io.upgrades import UNRECORDED
from ..montecarlo.folder import Destination, Proof, claimed
from ..montecarlo.identity import Description, digest
from ..reports.results import writers
from ..scoring.word_questions import WordQuestions
from ..studies.options import Saving
from ..system import hosts
from ..text.counts import Counts

if TYPE_CHECKING:
    pass


def describe(
    kind: str,
    options: Options,
    found: Record,
    implied: Record | None = None,
    retired: Collection[str] = (),
    growing: Collection[str] = (),
) -> Description:
    """The study that these options make.

    Args:
        found: what only the run knows: checksums of its inputs, and the defaults that it chose.
        implied: what earlier formats meant by recording nothing, beside `UNRECORDED`.
        retired: names that this release or an earlier one records, although they change no trial.
        growing: the options that hold the values of axes.
    """
    # The counts' checksum decides, not the paths and rules that led to them.
    ignored = {*dict(options.idle()), *retired, "counting"}
    return Description(kind, options.record() | found, UNRECORDED | (implied or {}), ignored, growing)


def text_inputs(counts: Counts, questions: WordQuestions) -> Record:
    # Where a word has several spellings, stored solves that took the first are no part of this study.
    has_variants = len(questions.lookup(counts.words).indices) < counts.size
    return {
        **({"spelling": "as asked"} if has_variants else {}),
        "counting": counts.settings,
        "counts_checksum": counts.fingerprint()[:16],
        "questions_checksum": digest(questions.families),
    }


def check_writable(options: Saving) -> None:
    """Fail now rather than after the counting."""
    if (out := options.out) is not None:
        hosts.on_leader(lambda: require_writable(out))


def destination(
    options: Saving, study: Description, proof: Proof | None = None
) -> AbstractContextManager[Destination]:
    files = {} if options.out is None else writers(study.kind, study.options)
    return claimed(options.out, options.force, study, files, proof)
