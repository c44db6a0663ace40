"""Tokenize text in two steps, so that the slow Unicode rules run once for each distinct string.

Text is first cut at ASCII separators into *pieces*, which are numbered and spooled to disk. Then the
tokenizer's rules turn each distinct piece into its words: nearly always one, sometimes none or several.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import IO

import numpy as np
import polars as pl

from ..core.choices import Casing
from ..errors import JaxsemError, require
from ..system.machine import in_threads
from .readers import END
from .rules import Tokenizer

BLOCK_CHARACTERS = 1 << 21
BLOCK_TOKENS = 1 << 18
MAX_UNBROKEN = 1 << 20
_SEPARATORS = " \t\n\r\0"
_SPACES = bytes.maketrans(b"\t\n\r\v\f", b"     ")
# "<", "=" and ">" stay, since NFC can fuse them with a following mark. What I becomes depends on the casing.
_ALPHANUMERIC = bytes(
    code if code >= 128 or code in b"\0<=>I" else ord(chr(code).lower()) if chr(code).isalnum() else 32
    for code in range(256)
)
# Scripts that put no space between words, each with the length from which a run is more than one word.
_UNSPACED = {r"\p{Han}\p{Hiragana}": 5, r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}": 20}
# The two joiners are part of the spelling in Persian and Indic scripts, unlike other invisible characters.
_JOINERS = r"\x{200c}\x{200d}"
_INVISIBLE = rf"[\p{{Default_Ignorable_Code_Point}}--[{_JOINERS}]]"
_WORD = rf"[\p{{L}}\p{{M}}\p{{N}}]+(?:[{_JOINERS}]+[\p{{L}}\p{{M}}\p{{N}}]+)*"
# Unicode sets this character aside for a program's own use.
SENTENCE_END = "\ufdd0"
# A full stop after a single letter is taken for that of an initial.
_SENTENCE_BREAK = re.compile(r"""[.!?…。！？।؟](?<!\b[^\W\d]\.)["'”’»)\]]*(?=\s)|\n[^\S\n]*\n""")
_FINAL_TOKENS = (".", "!", "?")


def _visible(text: pl.Expr) -> pl.Expr:
    # In scripts without spaces, a zero-width space is what parts two words.
    parted = text.str.replace_all(rf"([{''.join(_UNSPACED)}\p{{Katakana}}])\x{{200b}}", "$1 ")
    return parted.str.replace_all(_INVISIBLE, "").str.normalize("NFC")


def _lower_case(word: pl.Expr, casing: Casing) -> pl.Expr:
    word = word.str.replace_many({"I": "ı", "İ": "i"}) if casing == "turkish" else word
    return word.str.to_lowercase().str.normalize("NFC")


def _tokens(text: pl.Expr, tokenizer: Tokenizer, casing: Casing) -> pl.Expr:
    """Return the list of each text's tokens."""
    if tokenizer == "whitespace":
        # A byte-order mark can stand mid-file, where files were joined.
        return text.str.extract_all(r"[^\s\x{feff}]+")
    runs = _visible(text).str.extract_all(_WORD)
    if tokenizer == "letters":
        runs = runs.list.filter(~pl.element().str.contains(r"\p{N}"))
    return runs.list.eval(_lower_case(pl.element(), casing))


def as_tokens(words: list[str], tokenizer: Tokenizer, casing: Casing) -> list[str]:
    """Return a vocabulary as the tokenizer spells it. A word that it can never make is refused."""
    word = pl.col("word")
    spelt = word if tokenizer == "whitespace" else _lower_case(_visible(word), casing)
    table = pl.DataFrame({"word": words}).select(spelt)

    def lost(by: Tokenizer) -> pl.Series:
        return table.filter(_tokens(word, by, casing) != pl.concat_list(word))["word"]

    if len(missed := lost(tokenizer)):
        others: list[Tokenizer] = ["words", "whitespace"]
        remedies = (f"Give --tokenizer {other}, or remove" for other in others if lost(other).is_empty())
        raise JaxsemError(
            f"The tokenizer {tokenizer} never makes {len(missed):,} of the vocabulary's words, such as "
            f"{missed[0]!r:.60}. {next(remedies, 'Remove')} them."
        )
    return table["word"].to_list()


def spellings(words: Iterable[str], casing: Casing) -> list[str]:
    """Return the words as they are, and as the tokenizers that lower the case spell them."""
    table = pl.DataFrame({"word": list(words)}, {"word": pl.String})
    return [*table["word"], *table.select(_lower_case(_visible(pl.col("word")), casing))["word"]]


def require_segmented(table: pl.DataFrame) -> None:
    """Refuse text that has no spaces between its words. `table` is from `Pieces.words`."""
    pattern = "|".join(f"[{script}]{{{run}}}" for script, run in _UNSPACED.items())
    is_clause = pl.col("word").str.contains(pattern)
    letters = pl.col("word").str.len_chars().cast(pl.Int64) * pl.col("frequency")
    clauses = table.filter(is_clause)
    if 10 * clauses.select(letters.sum()).item() > table.select(letters.sum()).item():
        raise JaxsemError(
            "The text seems to have no spaces between its words, so a clause such as "
            f"{clauses['word'][0]!r:.40} would count as one. Segment it first, as with jieba, MeCab or ICU."
        )


def text_blocks(texts: Iterable[str]) -> Iterator[str]:
    """Regroup text into blocks of an even size that cut no word."""
    held: list[str] = []
    size = 0
    for text in texts:
        for start in range(0, len(text), BLOCK_CHARACTERS):
            held.append(text[start : start + BLOCK_CHARACTERS])
            size += len(held[-1])
            if size >= BLOCK_CHARACTERS:
                block = "".join(held)
                cut = 1 + max(block.rfind(separator) for separator in _SEPARATORS)
                held = [block[cut:]]
                size = len(block) - cut
                yield _require_separators(block)[:cut]
    yield _require_separators("".join(held))


def _require_separators(block: str) -> str:
    """Return the block, unless a run without a separator is too long.

    Any such run covers a multiple of the limit, so only those positions are checked.
    """
    for place in range(MAX_UNBROKEN, len(block), MAX_UNBROKEN):
        start = place - MAX_UNBROKEN
        stop = min(place + MAX_UNBROKEN + 1, len(block))
        for separator in _SEPARATORS:
            start = max(start, block.rfind(separator, start, place) + 1)
            position = block.find(separator, place, stop)
            if position >= 0:
                stop = position
        require(
            stop - start <= MAX_UNBROKEN,
            f"The corpus runs for over {MAX_UNBROKEN:,} characters without a space or a line break, "
            f"around {block[place : place + 30]!r}. Separate its words first.",
        )
    return block


def token_blocks(documents: Iterable[object]) -> Iterator[list[str]]:
    block: list[str] = []
    for document in documents:
        if not isinstance(document, Iterable) or isinstance(document, str | bytes | Mapping | Set):
            raise JaxsemError(
                f"Documents must be all strings or all lists of tokens; got {type(document).__name__}. "
                "From records, take the text field."
            )
        for token in document:
            block.append(token)
            if len(block) >= BLOCK_TOKENS:
                yield block
                block = []
        block.append(END)
    yield block


def with_sentence_ends(block: str | list[str]) -> str | list[str]:
    """Return a block of text or of tokens with `SENTENCE_END` after each sentence."""
    if isinstance(block, str):
        return _SENTENCE_BREAK.sub(lambda end: f"{end[0]} {SENTENCE_END} ", block)
    marked = []
    for token in block:
        marked.append(token)
        if token in _FINAL_TOKENS:
            marked.append(SENTENCE_END)
    return marked


class Pieces:
    """This holds a corpus as numbered pieces in the file `spool`. With no `tokenizer`, they are tokens."""

    def __init__(self, spool: IO[bytes], tokenizer: Tokenizer | None) -> None:
        self.spool = spool
        self.tokenizer = tokenizer
        self.categories = pl.Categories.random()
        # Polars forgets a numbering once no series uses it.
        self.anchor = pl.Series([END, "", SENTENCE_END], dtype=pl.Categorical(self.categories))
        self.end, self.empty, self.sentence_end = self.anchor.to_physical()
        self.frequencies = np.zeros(len(self.anchor), np.int64)

    def _number(self, block: str | list[str]) -> np.ndarray:
        try:
            if isinstance(block, str):
                separators = _SPACES if self.tokenizer == "whitespace" else _ALPHANUMERIC
                data = block.encode(errors="replace").translate(separators)
                pieces = pl.Series([data.replace(b"\0", b" \0 ")]).cast(pl.String).str.split(" ")[0]
            else:
                pieces = pl.Series(block, dtype=pl.String)
        except TypeError as error:
            raise JaxsemError(f"Tokens must be strings ({str(error).splitlines()[0]}).") from None
        require(not pieces.has_nulls(), "Tokens must be strings; got None.")
        numbers = pieces.cast(self.anchor.dtype).to_physical().to_numpy()
        return numbers[numbers != self.empty]

    def add(self, blocks: Iterable[str | list[str]]) -> None:
        try:
            for numbers in in_threads(self._number, blocks):
                self.spool.write(numbers.data)
                seen = np.bincount(numbers, minlength=len(self.frequencies))
                seen[: len(self.frequencies)] += self.frequencies
                self.frequencies = seen
            self.spool.flush()
        except OSError as error:
            raise JaxsemError(
                f"Counting stopped: {error}. It needs four bytes a token in {tempfile.gettempdir()}; "
                "TMPDIR can name a larger disk."
            ) from error

    def words(self, casing: Casing) -> pl.DataFrame:
        """Return each piece's words in order: the columns `piece`, `word` and the piece's `frequency`."""
        pieces = self.categories.to_series()[: len(self.frequencies)]
        table = pl.DataFrame({"word": pieces, "frequency": self.frequencies})
        is_mark = pl.col("piece").is_in([self.end, self.sentence_end])
        table = table.with_row_index("piece").filter(pl.col("frequency") > 0, ~is_mark)
        if self.tokenizer:
            table = table.with_columns(_tokens(pl.col("word"), self.tokenizer, casing))
            table = table.explode("word", empty_as_null=False)
        return table.drop_nulls()

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """Yield the numbers of all pieces in the order of the text, `size` at a time."""
        self.spool.seek(0)
        while data := self.spool.read(4 * size):
            yield np.frombuffer(data, np.uint32)

    def mapped(self) -> np.ndarray:
        """Return the numbers of all pieces, which stay on the disk until they are read."""
        return np.asarray(np.memmap(self.spool, np.uint32, "r"))
