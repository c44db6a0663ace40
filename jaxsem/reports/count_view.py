"""What `count` prints."""

from ..core.options import Record
from ..text.counts import Counts
from .tables import Parts


def tables(counts: Counts, _options: Record) -> Parts:
    yield f"{counts.size:,} words and {counts.matrix.nnz:,} non-zero cells"
    yield counting_line(counts.settings)


def counting_line(settings: object) -> str:
    """How counts were made, in a line."""
    known = settings if isinstance(settings, dict) else {}
    rules = [
        f"--{name} {known[name]}"
        for name in ("window", "weighting", "tokenizer", "unknown")
        if known.get(name)
    ]
    if not rules or "tokens" not in known:
        return "The counts were made by another tool"
    line = f"{known['tokens']:,} tokens, counted with {' '.join(rules)}"
    if wrapped := known.get("wrapped_files"):
        files = f"{wrapped:,} files have" if wrapped > 1 else "1 file has"
        line += (
            f". {files} wrapped lines, so paragraphs were taken as the documents. --document line takes lines"
        )
    return line
