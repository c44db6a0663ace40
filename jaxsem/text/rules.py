"""The rules that turn text into counts. They are stored with the counts."""

from collections.abc import Iterable
from typing import Literal, get_args

from ..core import parsing
from ..core.choices import Casing
from ..core.options import Option, Options
from ..core.parsing import PathLike, as_given, choice, whole_from

Weighting = Literal["even", "linear", "harmonic"]
Tokenizer = Literal["letters", "words", "whitespace"]
Unknown = Literal["drop", "gap"]
Document = Literal["auto", "line", "paragraph", "file"]
Format = Literal["auto", "text", "wikiextractor", "jsonl", "csv", "parquet", "mediawiki"]
MAX_WINDOW = 1000
# Raise this whenever the same text and options would give other counts. Counts that lack it have 1.
RULES_VERSION = 3


class Rules(Options, panel="Counting"):
    """How text is counted."""

    vocab: Option[float | PathLike | Iterable[str], object] = Option(
        as_given,
        "How many of the most frequent words to keep, or a file that lists the words.",
        10_000,
        in_python="Or a list of words.",
        recorded=False,
    )
    window: Option[int, int] = Option(
        whole_from(1, MAX_WINDOW), "Two words occur together if they are at most this many places apart.", 5
    )
    weighting: Option[Weighting, Weighting] = Option(
        choice(get_args(Weighting)),
        "What a pair at distance n counts: 1 (even), (window + 1 − n)/window (linear) or 1/n (harmonic).",
        "even",
    )
    tokenizer: Option[Tokenizer, Tokenizer] = Option(
        choice(get_args(Tokenizer)),
        "How text becomes words. words takes runs of letters and digits, in lower case. letters leaves out "
        "those that hold a digit. whitespace splits at white space and changes nothing.",
        "letters",
    )
    casing: Option[Casing, Casing] = Option(
        choice(get_args(Casing)),
        "How capitals are lowered: default, or turkish, which turns I into ı and İ into i.",
        "default",
    )
    unknown: Option[Unknown, Unknown] = Option(
        choice(get_args(Unknown)),
        "What becomes of words outside the vocabulary. drop removes them, so that their neighbours move "
        "closer. gap leaves their places empty.",
        "drop",
    )
    document: Option[Document, Document] = Option(
        choice(get_args(Document)),
        "The unit of text that no window crosses. auto takes each article, record or line, but each "
        "paragraph of wrapped text. line ends one at every line break, paragraph at a blank line, and file "
        "takes each file whole.",
        "auto",
    )
    format: Option[Format, Format] = Option(
        choice(get_args(Format)),
        "The corpus's format: text, wikiextractor, jsonl, csv, parquet or mediawiki. auto tells it from "
        "the content.",
        "auto",
    )
    text_field: Option[str, str] = Option(
        parsing.text, "The field that holds the text in JSON Lines, CSV and Parquet.", "text"
    )
    encoding: Option[str, str | None] = Option(
        parsing.encoding, "The encoding of files without a byte-order mark.", shown="utf-8"
    )
