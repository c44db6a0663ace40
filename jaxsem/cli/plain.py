"""Prints what the commands return that is no dataset. `count` is one, so this imports nothing slow."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..core.options import Record
from ..reports.tables import show, table

if TYPE_CHECKING:
    from ..text.counts import Counts
    from ..vectors.word_vectors import WordVectors

QUERY_MEASURES = {"nearest": "distance", "cosadd": "cosine", "cosmul": "3CosMul"}


def _counting_line(settings: object) -> str:
    """Say in a line how counts were made."""
    known = settings if isinstance(settings, dict) else {}
    counting = [
        f"--{name} {known[name]}"
        for name in ("window", "weighting", "tokenizer", "unknown")
        if known.get(name)
    ]
    if not counting or "tokens" not in known:
        return "The counts were made by another tool"
    line = f"{known['tokens']:,} tokens, counted with {' '.join(counting)}"
    if part := known.get("part"):
        line += f". They are part {part[0]} of {part[1]:,}, by the seed {known['seed']}"
    if units := known.get("document_units"):
        line += f". Each {' or '.join(units)} is a document"
    if wrapped := known.get("wrapped_files"):
        files = f"{wrapped:,} files have" if wrapped > 1 else "1 file has"
        line += (
            f". {files} wrapped lines, so paragraphs were taken as the documents. --document line takes lines"
        )
    return line


def _show_counts(counts: "Counts", options: Record) -> None:
    sizes = f"{counts.size:,} words and {counts.matrix.nnz:,} non-zero cells"
    show([sizes, _counting_line(counts.settings)])


def _show_sample(exact: "WordVectors", options: Record) -> None:
    words = exact.words
    sizes = f"{options['pairs']:,} pairs of {len(words):,} words, from {words[0]} to {words[-1]}"
    if length := exact.settings["length"]:
        sizes += f", as neighbours in {exact.settings['process']} sequences of {length:,} words"
    show([sizes, f"The exact vectors have {exact.settings['dim']} dimensions"])


def _show_vectors(vectors: "WordVectors", options: Record) -> None:
    sizes = f"{len(vectors.words):,} {options['method']} vectors of {options['dim']} dimensions"
    if (epsilon := vectors.settings.get("epsilon")) is not None:
        sizes += f", from log(M + {epsilon:.2g})"
    show([sizes, _counting_line(vectors.settings["counting"])])


def _show_answers(answers: list[tuple[str, float]], options: Record) -> None:
    rows = [[word, f"{value:.4f}"] for word, value in answers]
    show([table(["word", QUERY_MEASURES[str(options["protocol"])]], rows)])


# By command. Each takes what the command returned, and its options.
PRINTERS: dict[str, Callable[..., None]] = {
    "count": _show_counts,
    "sample": _show_sample,
    "embed": _show_vectors,
    "query": _show_answers,
}
