"""Define the rules that turn text into counts. They are stored with the counts."""

from dataclasses import dataclass
from typing import Annotated, Literal

from ..core.choices import Casing
from ..core.options import Record
from ..core.parsing import Encoding, whole_from

Weighting = Literal["even", "linear", "harmonic"]
Tokenizer = Literal["letters", "words", "whitespace"]
Unknown = Literal["drop", "gap"]
Document = Literal["auto", "line", "paragraph", "file"]
Format = Literal["auto", "text", "wikiextractor", "jsonl", "csv", "parquet", "mediawiki"]
MAX_WINDOW = 1000
# Raise this whenever the same text and options would give other counts. Counts that lack it have 1.
RULES_VERSION = 3


Window = Annotated[int, whole_from(1, MAX_WINDOW)]


@dataclass(frozen=True)
class CountingOptions:
    """These options say how text is counted.

    Args:
        vocab: How many of the most frequent words to keep, or a file listing words. In Python, it may be a
            list of words. Given words keep their order.
        window: Words co-occur if at most this many places apart.
        weighting: What a pair at distance n counts: 1 (even), (window + 1 − n)/window (linear) or 1/n
            (harmonic).
        tokenizer: words takes runs of letters and digits, in lower case. letters omits those with a digit.
            whitespace only splits at white space.
        casing: turkish lowers I to ı and İ to i, unlike default.
        unknown: drop removes words outside the vocabulary, so their neighbours move closer. gap leaves their
            places empty.
        document: The unit of text that no window crosses. auto takes each article, record or line, but each
            paragraph of wrapped text, and refuses ambiguous files. line ends one at every line break,
            paragraph at a blank line, and file takes each file whole.
        format: The files' format. auto detects it.
        text_field: The text's field in JSON Lines, CSV and Parquet.
        encoding: The encoding of files without a byte-order mark. Default: utf-8.
    """

    is_recorded = False  # A result takes the rules from its counts.

    vocab: object = 10_000
    window: Window = 5
    weighting: Weighting = "even"
    tokenizer: Tokenizer = "letters"
    casing: Casing = "default"
    unknown: Unknown = "drop"
    document: Document = "auto"
    format: Format = "auto"
    text_field: str = "text"
    encoding: Encoding | None = None

    def record(self) -> Record:
        """Return the rules to store. They leave out the vocabulary, which the counts' own words show."""
        return {name: value for name, value in vars(self).items() if name != "vocab"}
