"""Vector files of other tools: word2vec text and binary, and GloVe text. One stream tells which."""

import re

import numpy as np

from ..core.errors import JaxsemError, refuse_idle, require
from ..core.parsing import PathLike
from ..files.output import atomic
from ..files.skips import Malformed, Skips
from ..files.streams import ENCODING_REMEDY, Stream, only_stream
from ..system.machine import require_memory
from .binary_rows import MAX_WORD_BYTES, is_binary, read_binary
from .precision import FLOAT32_REACH, fits_float32
from .text_rows import Entries, read_text

MAX_DIM = 1 << 16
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


def _entries(stream: Stream, encoding: str | None, skips: Skips) -> Entries:
    for signature, description in _LOOKALIKES.items():
        require(encoding or not re.match(signature, stream.head), f"{stream.name} looks like {description}.")
    if encoding is not None and stream.overrules(encoding):
        refuse_idle("encoding", f"on {stream.name}, whose byte-order mark gives another")
    if is_binary(stream, encoding):
        return read_binary(stream, encoding)
    require(
        "\0" not in stream.preview(encoding),
        f"{stream.name} is a binary file without word2vec's header. If it is GloVe's .bin, it has no words: "
        "give the .txt that was written beside it. If it is text, give its --encoding, such as utf-16-le.",
    )
    return read_text(stream, encoding, skips)


def read(path: PathLike, restrict: int | None, encoding: str | None) -> tuple[list[str], np.ndarray]:
    places: dict[str, str] = {}
    rows, skips, seen = [], Skips(), 0
    with only_stream(path, ENCODING_REMEDY) as stream:
        name, (declared, dim, entries) = stream.name, _entries(stream, encoding, skips)
        require(1 <= dim <= MAX_DIM, f"{name}: vectors must have 1 to {MAX_DIM:,} dimensions; got {dim:,}.")
        if declared is not None:  # Nothing is allocated on the header's word alone.
            require(
                stream.length is None or 2 * declared * dim <= stream.length,
                f"{name}: its header promises {declared:,} vectors of {dim:,} numbers, more than the file could "
                "hold. It is cut short, or the header is wrong.",
            )
            wanted = min(declared, restrict or declared)
            require_memory(8 * wanted * dim, f"{name}, by its header,", "Read fewer words with --restrict.")
        malformed = Malformed("record", name, skips)
        for seen, (place, word, vector) in enumerate(entries, 1):
            where = f"{name}, {place}:"
            if isinstance(vector, JaxsemError):
                malformed.add(f"{where} {vector}", seen)
            elif len(word.encode(errors="replace")) > MAX_WORD_BYTES:
                malformed.add(f"{where} a word is past the limit of {MAX_WORD_BYTES:,} bytes.", seen)
            elif _UNDECODED.search(_CUT.sub("", word)):
                malformed.add(f"{where} {word!r} cannot be decoded. {ENCODING_REMEDY}", seen)
            elif not (size := float(np.abs(vector).max())) < np.inf:
                malformed.add(f"{where} the vector of {word!r} holds NaN or infinity.", seen)
            elif word in places:  # Published files have a few of these, and of the next two kinds.
                skips.add("record", name, f"{where} {word!r} is already at {places[word]}, which is kept.")
            elif _CUT.search(word):
                skips.add("record", name, f"{where} {word!r} is cut within a character, or needs --encoding.")
            elif not word:
                skips.add("record", name, f"{where} the word is blank.")
            else:
                places[word] = place
                rows.append(
                    vector.astype(np.float32)
                    if size == 0 or 1 / FLOAT32_REACH < size < FLOAT32_REACH
                    else vector
                )
                if len(rows) == restrict:
                    break
        malformed.require_few(seen)
    skips.report()
    require(rows, f"{name} holds no vectors.")
    # GloVe's header leaves out the row that it adds for unknown words.
    is_whole = declared is None or len(rows) == restrict or seen in (declared, declared + ("<unk>" in places))
    require(is_whole, f"{name}: its header promises {declared or 0:,} vectors, and it holds {seen:,}.")
    return list(places), np.array(rows)
