"""Vector files of other tools: word2vec text and binary, and GloVe text. One stream tells which."""

import re
from contextlib import closing
from typing import cast

import numpy as np

from ...core.errors import JaxsemError, refuse_idle, require
from ...core.parsing import PathLike
from ...files.output import atomic
from ...files.skips import Malformed, Skips
from ...files.streams import Stream, open_streams, reading
from ...system.machine import require_memory
from ..precision import GrowingTable, embedding_of, fits_float32
from . import Loaded, Reading, VectorSource
from .binary_rows import is_binary, read_binary
from .rows import ENCODING_REMEDY, MAX_WORD_BYTES
from .text_rows import read_text

MAX_DIM = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")
# word2vec shortens a long word by its bytes, and so can leave the start of a character of UTF-8.
_CUT = re.compile("[\udcc2-\udcf4][\udc80-\udcbf]{0,2}$")
_LOOKALIKES = (
    (
        rb"\x80[\x02-\x05]|ccopy_reg\n",
        "a pickle, which jaxsem never opens. Export it with save_word2vec_format",
    ),
    (rb"\xba\x16\x4f\x2f|(?s:..\0\0){4}", "a fastText model. Give the .vec file that comes with it"),
    (
        rb'(?s:.{4})\0{4}\{"',
        "a model's weights, which hold no words. Give the folder with its tokenizer.json",
    ),
    (rb"\x93NUMPY", "a NumPy array, which has no words. Use jaxsem.WordVectors(words, array)"),
)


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


def _read(path: PathLike, wanted: Reading) -> Loaded:
    with reading(path, ENCODING_REMEDY), closing(open_streams(path)) as streams:
        stream = next(streams, None)
        if stream is None:
            raise JaxsemError(f"{path} holds no files.")
        result = _collect(stream, wanted.restrict, wanted.encoding)
        if other := next(streams, None):
            raise JaxsemError(f"{path} holds {other.name} too. Unpack the one file that you want.")
    return result


def _fault(word: str, vector: np.ndarray | JaxsemError) -> str | None:
    """What makes a record malformed."""
    if isinstance(vector, JaxsemError):
        return str(vector)
    if len(word.encode(errors="replace")) > MAX_WORD_BYTES:
        return f"a word is past the limit of {MAX_WORD_BYTES:,} bytes."
    if _UNDECODED.search(_CUT.sub("", word)):
        return f"{word!r} cannot be decoded. {ENCODING_REMEDY}"
    return None if np.isfinite(vector).all() else f"the vector of {word!r} holds NaN or infinity."


def _flaw(word: str, places: dict[str, str]) -> str | None:
    """Why a sound record is of no use. Published files have a few of each kind."""
    if word in places:
        return f"{word!r} is already at {places[word]}, and that vector is kept."
    if _CUT.search(word):
        return f"{word!r} is cut within a character. If the file is not in UTF-8 at all, give --encoding."
    return None if word else "the word is blank."


def _collect(stream: Stream, restrict: int | None, encoding: str | None) -> Loaded:
    if not stream.encoding(encoding).startswith("utf-32"):
        for signature, description in _LOOKALIKES:
            require(not re.match(signature, stream.head), f"{stream.name} looks like {description}.")
    if encoding is not None and stream.overrules(encoding):
        refuse_idle("encoding", f"on {stream.name}, whose byte-order mark gives another")
    reader = read_binary if is_binary(stream, encoding) else read_text
    require(
        reader is read_binary or "\0" not in stream.preview(encoding),
        f"{stream.name} is a binary file without word2vec's header. If it is GloVe's .bin, it has no words: "
        "give the .txt that was written beside it.",
    )
    declared, dim, records = reader(stream, encoding)
    require(
        1 <= dim <= MAX_DIM, f"{stream.name}: vectors must have 1 to {MAX_DIM:,} dimensions; got {dim:,}."
    )
    if declared is not None:
        require(
            stream.length is None or 2 * declared * dim <= stream.length,
            f"{stream.name}: its header promises {declared:,} vectors of {dim:,} numbers, more than the "
            "file could hold. It is cut short, or the header is wrong.",
        )
        wanted = min(declared, restrict or declared)
        require_memory(
            8 * wanted * dim, f"{stream.name}, by its header,", "Read fewer words with --restrict."
        )

    # Nothing is allocated on the header's word alone.
    places: dict[str, str] = {}
    table, skips, seen = GrowingTable(), Skips(), 0
    malformed = Malformed("record", stream.name, skips)
    for seen, (place, word, vector) in enumerate(records, 1):
        where = f"{stream.name}, {place}"
        if fault := _fault(word, vector):
            malformed.add(f"{where}: {fault}", seen)
        elif flaw := _flaw(word, places):
            skips.add("record", stream.name, f"{where}: {flaw}")
        else:
            places[word] = place
            table.add(cast(np.ndarray, vector))
            if len(places) == restrict:
                break
    malformed.require_few(seen)
    skips.report()
    words = list(places)
    require(words, f"{stream.name} holds no vectors.")
    if declared is not None and len(words) != restrict:
        # GloVe's header leaves out the row that it adds for unknown words.
        allowed = (declared, declared + (words[-1] == "<unk>"))
        require(
            seen in allowed,
            f"{stream.name}: its header promises {declared:,} vectors, and it holds {seen:,}.",
        )
    return Loaded(words, embedding_of(table.finish()))


SOURCE = VectorSource("a word2vec or GloVe file", lambda path: True, _read, ("encoding",))
