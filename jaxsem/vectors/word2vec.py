"""Vector files of other tools: word2vec text and binary, and GloVe text. One stream tells which."""

import itertools
import re

import numpy as np

from ..core.parsing import PathLike
from ..errors import refuse_idle, require
from ..io.output import atomic
from ..io.skips import Skips
from ..io.streams import ENCODING_REMEDY, Lines, Stream, only_stream
from ..io.tables import Table
from ..system.machine import require_memory
from .binary_rows import MAX_WORD_BYTES, binary_records, binary_sizes
from .precision import FLOAT32_REACH, fits_float32
from .text_rows import declared_sizes, is_header, row_parser, tabbed

MAX_DIM, MAX_LINE = 1 << 16, 1 << 22
DIMENSIONS = f"vectors must have 1 to {MAX_DIM:,} dimensions"
_UNDECODED = re.compile("[\udc80-\udcff]")
# word2vec shortens a long word by its bytes, and so can leave the start of a character of UTF-8.
_CUT = re.compile("[\udcc2-\udcf4][\udc80-\udcbf]{0,2}$")
_LOOKALIKES = {
    rb"\x80[\x02-\x05]|ccopy_reg\n": "a pickle, which is never opened. Export it with save_word2vec_format",
    rb"\xba\x16\x4f\x2f|(?s:..\0\0){4}": "a fastText model. Give the .vec file that comes with it",
    rb'(?s:.{4})\0{4}\{"': "a model's weights, which hold no words. Give the folder with its tokenizer.json",
    rb"\x93NUMPY": "a NumPy array, which has no words. Use jaxsem.WordVectors(words, array)",
}


def check_words(words: tuple[str, ...]) -> None:
    for word in words:
        require(
            word and not re.search(r"[ \t\r\n]", word) and len(word.encode()) <= MAX_WORD_BYTES,
            f"The word {word!r:.80} is empty, too long or holds white space, so a word2vec file with it "
            "could not be read back. Save as .npz.",
        )


def write(path: PathLike, words: tuple[str, ...], vectors: np.ndarray, binary: bool) -> None:
    is_narrow = fits_float32(vectors)
    require(
        is_narrow or not binary,
        "word2vec's binary format is in float32, for which these vectors are too long or too short. Save "
        "them as .txt or .npz.",
    )
    # Nine digits give a float32 back exactly, and seventeen a float64.
    layout = " ".join(["%.9g" if is_narrow else "%.17g"] * vectors.shape[1])
    with atomic(path) as partial, open(partial, "wb") as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(words, vectors.astype("<f4") if is_narrow else vectors, strict=True):
            numbers = vector.tobytes() if binary else (layout % tuple(vector.tolist())).encode()
            file.write(word.encode() + b" " + numbers + b"\n")


def _checked(entry: tuple[str, np.ndarray]) -> tuple[str, np.ndarray]:
    """With the vector in float32 if that holds it."""
    word, size = entry[0], float(np.abs(entry[1]).max())
    is_short = len(word.encode(errors="replace")) <= MAX_WORD_BYTES
    require(is_short, f"a word is past the limit of {MAX_WORD_BYTES:,} bytes.")
    require(not _UNDECODED.search(_CUT.sub("", word)), f"{word!r} cannot be decoded. {ENCODING_REMEDY}")
    require(size < np.inf, f"the vector of {word!r} holds NaN or infinity.")
    return word, entry[1].astype(
        np.float32 if not size or 1 / FLOAT32_REACH < size < FLOAT32_REACH else float
    )


def _table(stream: Stream, encoding: str | None, skips: Skips) -> Table:
    is_utf_32 = "32" in (stream.marked or encoding or "")  # Its zeros look like fastText's.
    for signature, description in _LOOKALIKES.items():
        require(is_utf_32 or not re.match(signature, stream.head), f"{stream.name} looks like {description}.")
    require(
        "\0" not in stream.preview(encoding),
        f"{stream.name} is a binary file without word2vec's header. If it is GloVe's .bin, it has no words: "
        "give the .txt that was written beside it. If it is text, give its --encoding, such as utf-16-le.",
    )

    def lines() -> Lines:
        # Undecodable bytes are let through as surrogates, so that only their own line is lost.
        for number, line in stream.lines(MAX_LINE, encoding, "surrogateescape"):
            if len(line) > 2 * MAX_DIM:  # Refuse it before each of its cells is looked at.
                cells = max(len(line.split()), *map(line.count, ",;|"))
                require(cells <= MAX_DIM + MAX_WORD_BYTES, f"{stream.name}, line {number}: {DIMENSIONS}.")
            yield number, tabbed(line)

    table = Table(stream.name, lines(), skips, is_header)
    require(table.sample, f"{stream.name} is empty.")
    return table


def read(path: PathLike, restrict: int | None, encoding: str | None) -> tuple[list[str], np.ndarray]:
    found: dict[str, np.ndarray] = {}
    with only_stream(path, ENCODING_REMEDY) as stream:
        name, skips = stream.name, Skips()
        if encoding is not None and stream.overrules(encoding):
            refuse_idle("encoding", f"on {name}, whose byte-order mark gives another")
        if sizes := binary_sizes(stream, encoding):
            unit, dim = "record", sizes[1]
            records = itertools.takewhile(
                lambda _: len(found) != restrict, binary_records(stream, dim, encoding or "utf-8")
            )
            entries = skips.parsed(unit, name, records, _checked)
        else:
            table = _table(stream, encoding, skips)
            unit, sizes, (dim, parse) = "line", declared_sizes(table.header), row_parser(table)
            rows = itertools.takewhile(lambda _: len(found) != restrict, table.rows)
            entries = skips.parsed(unit, name, rows, lambda cells: _checked(parse(cells)))
        require(1 <= dim <= MAX_DIM, f"{name}: {DIMENSIONS}; got {dim:,}.")
        promised = f"{name}: its header promises {(declared := sizes[0] if sizes else 0):,} vectors"
        fits = stream.length is None or 2 * declared * dim <= stream.length
        require(fits, f"{promised}, more than the file could hold. It is cut short, or the header is wrong.")
        wanted = min(declared, restrict or declared)
        require_memory(8 * wanted * dim, f"{name}, by its header,", "Read fewer words with --restrict.")
        for number, (word, vector) in entries:
            if word in found or not word or _CUT.search(word):  # Published files have a few of each.
                flaw = (
                    "comes again" if word in found else "is cut, or needs --encoding" if word else "is blank"
                )
                skips.add(unit, name, f"{name}, {unit} {number}: the word {word!r} {flaw}.")
            else:
                found[word] = vector
    skips.report()
    require(found, f"{name} holds no vectors.")
    # GloVe's header leaves out the row that it adds for unknown words.
    held = len(found) + skips.counts[unit].total()
    is_whole = not sizes or len(found) == restrict or held in (declared, declared + ("<unk>" in found))
    require(is_whole, f"{promised}, and it holds {held:,}.")
    return list(found), np.array(list(found.values()))
