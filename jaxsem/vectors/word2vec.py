"""Handle the vector files of other tools: word2vec's text and binary formats, GloVe's text, and tables."""

import itertools
import re
from collections.abc import Callable, Iterator
from statistics import mode

import numpy as np

from ..core.parsing import PathLike
from ..errors import JaxsemError, refuse_unused, require
from ..io.output import atomic
from ..io.streams import ENCODING_REMEDY, Lines, Stream, only_stream
from ..io.tables import RowCells, TextTable, counts_up, is_number, most, numbers
from ..system.machine import require_memory

# float32 reaches 1e±38. The margin leaves room for a vector's smaller coordinates, and for sums.
FLOAT32_REACH = 1e30
MAX_WORD_BYTES = 2048
MAX_DIM = 1 << 16
MAX_LINE = 1 << 22
DIMENSIONS = f"vectors must have 1 to {MAX_DIM:,} dimensions"
# Characters of UTF-8, other than spaces and controls, and then a space.
_WORD = rb"(?:[!-~]|[\xc2-\xf4][\x80-\xbf]{1,3})* "
_REST_OF_WORD = re.compile(_WORD)
_NEXT_WORD = re.compile(rb"\n?(?:%b|\Z)" % _WORD)
_is_word_name = re.compile(r"(?i)words?|tokens?|terms?|vocab\w*|keys?|labels?|names?").fullmatch
_is_whole = re.compile(r"[-+]?[0-9]+").fullmatch
_UNDECODED = re.compile("[\udc80-\udcff]")
# word2vec shortens a long word by its bytes, and so can leave the start of a character of UTF-8.
_CUT = re.compile("[\udcc2-\udcf4][\udc80-\udcbf]{0,2}$")
_LOOKALIKES = {
    rb"\x80[\x02-\x05]|ccopy_reg\n": "a pickle, which is never opened. Export it with save_word2vec_format",
    rb"\xba\x16\x4f\x2f|(?s:..\0\0){4}": "a fastText model. Give the .vec file that comes with it",
    rb'(?s:.{4})\0{4}\{"': "a model's weights, which hold no words. Give the folder with its tokenizer.json",
    rb"\x93NUMPY": "a NumPy array, which has no words. Use jaxsem.WordVectors(words, array)",
}


def fits_float32(vectors: np.ndarray) -> bool:
    """Return whether each vector keeps its direction in float32. NaN and infinity are checked elsewhere."""
    if vectors.dtype != np.float64:
        return True
    sizes = np.abs(vectors).max(-1, initial=0)
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return bool(((sizes > 1 / FLOAT32_REACH) & (sizes < FLOAT32_REACH)).all())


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
            row = vector.tobytes() if binary else (layout % tuple(vector.tolist())).encode()
            file.write(word.encode() + b" " + row + b"\n")


def read(path: PathLike, restrict: int | None, encoding: str | None) -> tuple[list[str], np.ndarray]:
    """Return the first `restrict` words and their vectors. The content tells the format."""
    vectors: dict[str, np.ndarray] = {}

    def has_room(_record: object) -> bool:
        return len(vectors) != restrict

    with only_stream(path, ENCODING_REMEDY) as stream:
        name = stream.name
        if encoding is not None and stream.overrules(encoding):
            refuse_unused("encoding", f"on {name}, whose byte-order mark gives another")
        if sizes := _binary_sizes(stream, encoding):
            unit = "record"
            dim = sizes[1]
            records = itertools.takewhile(has_room, _binary_records(stream, dim, encoding or "utf-8"))
            entries = stream.parsed(records, lambda record: _validated_entry(*record), unit)
        else:
            table = _text_table(stream, encoding)
            unit = "line"
            sizes = _declared_sizes(table.header)
            dim, parse = _row_parser(table)
            entries = stream.parsed(itertools.takewhile(has_room, table.rows), parse)
        require(1 <= dim <= MAX_DIM, f"{name}: {DIMENSIONS}; got {dim:,}.")
        declared = sizes[0] if sizes else 0
        promised = f"{name}: its header promises {declared:,} vectors"
        fits = stream.length is None or 2 * declared * dim <= stream.length
        require(fits, f"{promised}, more than the file could hold. It is cut short, or the header is wrong.")
        wanted = min(declared, restrict or declared)
        require_memory(8 * wanted * dim, f"{name}, by its header,", "Read fewer words with --restrict.")
        for number, (word, vector) in entries:
            if word and word not in vectors and not _CUT.search(word):
                vectors[word] = vector
                continue
            # Published files have a few of each, so these do not count as malformed.
            flaw = "comes again" if word in vectors else "is cut, or needs --encoding" if word else "is blank"
            stream.skips.add(unit, name, f"{name}, {unit} {number}: the word {word!r} {flaw}.")
    require(vectors, f"{name} holds no vectors.")
    # GloVe's header leaves out the row that it adds for unknown words.
    count = len(vectors) + stream.skips.counts[unit].total()
    is_whole = not sizes or len(vectors) == restrict or count in (declared, declared + ("<unk>" in vectors))
    require(is_whole, f"{promised}, and it holds {count:,}.")
    return list(vectors), np.array(list(vectors.values()))


def _validated_entry(word: str, vector: np.ndarray) -> tuple[str, np.ndarray]:
    """Check a word and its vector, and return them with the vector in float32 if that holds it."""
    size = float(np.abs(vector).max())
    is_short = len(word.encode(errors="replace")) <= MAX_WORD_BYTES
    require(is_short, f"a word is past the limit of {MAX_WORD_BYTES:,} bytes.")
    require(not _UNDECODED.search(_CUT.sub("", word)), f"{word!r} cannot be decoded. {ENCODING_REMEDY}")
    require(size < np.inf, f"the vector of {word!r} holds NaN or infinity.")
    is_narrow = not size or 1 / FLOAT32_REACH < size < FLOAT32_REACH
    return word, vector.astype(np.float32 if is_narrow else np.float64)


def _binary_sizes(stream: Stream, encoding: str | None) -> tuple[int, int] | None:
    """Return the header's numbers of words and of dimensions, if the file is in this format."""
    if not (header := re.match(rb"(\d{1,30}) +(\d{1,30})[ \r]*\n", stream.head)):
        return None
    # A damaged text file still reads as text, and should get a text file's error.
    body = stream.head[header.end() :][:4096].decode(encoding or "utf-8", "replace")
    dim = int(header[2])
    fields = body.lstrip().partition("\n")[0].split()
    ends_in_numbers = len(fields) >= dim > 0 and all(map(is_number, fields[-dim:]))
    is_text = ends_in_numbers or not re.search("[\0-\b\x0e-\x1f\ufffd]", body[:-1])
    return None if is_text else (int(header[1]), dim)


def _binary_records(stream: Stream, dim: int, encoding: str) -> Iterator[tuple[int, tuple[str, np.ndarray]]]:
    require(" ".encode(encoding) == b" ", f"{stream.name} is binary, and its words cannot be in {encoding}.")
    stream.bytes.readline()
    buffer = b""
    start = 0
    for number in itertools.count(1):
        if len(buffer) - start < 2 * MAX_WORD_BYTES + 4 * dim + 2:
            buffer = buffer[start:] + stream.bytes.read(1 << 20)
            start = 0
        space = buffer.find(b" ", start, start + MAX_WORD_BYTES + 2)
        where = f"{stream.name}, record {number}"
        if space < 0 and not buffer[start:].strip():
            return
        require(space >= 0, f"{where}: no word of up to {MAX_WORD_BYTES} bytes is here. Is the header right?")
        require(space + 4 * dim < len(buffer), f"{where} is cut short.")
        # Some writers end each vector with a newline.
        word = buffer[start:space].lstrip(b"\n").decode(encoding, "surrogateescape")
        require(
            not _is_word_continued(buffer, space + 1, dim),
            f"{where}: the word that starts with {word!r} holds a space. Save the vectors as text.",
        )
        yield number, (word, np.frombuffer(buffer, "<f4", dim, space + 1))
        start = space + 1 + 4 * dim


def _is_word_continued(buffer: bytes, start: int, dim: int) -> bool:
    """Return whether the bytes at `start` are the rest of a word with a space, and only then its vector."""
    place = start
    while rest := _REST_OF_WORD.match(buffer, place):
        if _is_aligned(buffer, place := rest.end(), dim):
            return not _is_aligned(buffer, start, dim)
    return False


def _is_aligned(buffer: bytes, start: int, dim: int) -> bool:
    """Return whether a vector seems to start here. Otherwise its numbers are absurd, or no word follows."""
    if start + 4 * dim > len(buffer) or not _NEXT_WORD.match(buffer, start + 4 * dim):
        return False
    with np.errstate(invalid="ignore"):
        sizes = np.abs(np.frombuffer(buffer, "<f4", dim, start))
        return bool(((sizes == 0) | ((sizes > 1e-9) & (sizes < 1e7))).all())


def _text_table(stream: Stream, encoding: str | None) -> TextTable:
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
            yield number, _tab_separated(line)

    table = TextTable(stream, lines(), _is_header)
    require(table.sample, f"{stream.name} is empty.")
    return table


def _tab_separated(line: str) -> str:
    """Return the line with tabs between its cells.

    After a word and a tab, spaces may part the numbers. So may commas, if the numbers have points.
    """
    word, tab, rest = line.rpartition("\t")
    cells = re.split("[ ,]+" if "." in rest else " +", rest.strip(" ")) if tab else [""]
    return "\t".join([word, *cells]) if is_number(cells[0]) and is_number(cells[-1]) else line


def _is_header(cells: RowCells, following: RowCells) -> bool:
    if sizes := _declared_sizes(cells):
        return not _declared_sizes(following) and (len(following) > 2 or sizes[1] == 1)
    labels = list(itertools.takewhile(lambda cell: not is_number(cell), cells))
    are_names = any(_is_word_name(label) or label in ("", "V1") for label in labels) or not labels
    is_above_vectors = len(cells) > 4 and _are_fractions(following[1:])
    return counts_up(cells[len(labels) :]) and (are_names or is_above_vectors)


def _declared_sizes(cells: RowCells) -> tuple[int, int] | None:
    """Return the numbers of words and of dimensions, if this is word2vec's header."""
    match = re.fullmatch(r"(\d{1,30}) +(\d{1,30})", " ".join(cells))
    return (int(match[1]), int(match[2])) if match else None


def _are_fractions(cells: RowCells) -> bool:
    return len(cells) > 1 and all(map(is_number, cells)) and not most(map(_is_whole, cells))


def _row_parser(table: TextTable) -> tuple[int, Callable[[RowCells], tuple[str, np.ndarray]]]:
    """Return the dimension, and a function that parses a row.

    The words are in the column so named, or in the first column of text.
    """
    sizes = _declared_sizes(table.header)
    is_spaced = table.separator == " "
    index_columns = table.indexes & {0} if is_spaced else table.indexes
    left_out = set() if sizes else index_columns
    texts = sorted(set(range(table.width)) - set(table.numeric) - left_out)
    word = next(iter(table.named(_is_word_name) or texts), 0) if left_out or not is_spaced else 0
    left_out = left_out | {word}

    def ordered(cells: RowCells) -> RowCells:
        return cells[word : word + 1] + [cell for at, cell in enumerate(cells) if at not in left_out]

    rows = list(map(ordered, table.sample))
    usual = mode(len(list(itertools.takewhile(is_number, reversed(cells[1:])))) for cells in reversed(rows))
    dim = sizes[1] if sizes else usual
    if not usual or (not is_spaced and set(texts) - left_out):
        table.refuse("is no vector file", "A line holds one word and its numbers, and nothing else.")
    # Every row of the next two kinds of table could be read, but wrongly.
    before, first, last = ([row[at] for row in rows if len(row) > dim > 0] for at in (-dim - 1, -dim, -1))
    if _are_fractions(before):
        problem = f"has more numbers than its header's {dim}" if sizes else "has no column of words"
        table.refuse(problem, "Put each word before its numbers, as `paste metadata.tsv vectors.tsv` does.")
    if not sizes and _are_fractions(last) and all(map(_is_whole, first)):
        remedy = "Remove it, or start the file with a line that gives the numbers of words and of dimensions."
        table.refuse("has a whole number after each word, which could be a count or a coordinate", remedy)

    def parsed(cells: RowCells) -> tuple[str, np.ndarray]:
        cells = cells if left_out == {0} else ordered(cells)
        # Between spaces, a word can be blank, and only a header shows that it ends in a number.
        is_blank = len(cells) == dim and is_number(cells[0])
        is_phrase = len(cells) > dim and (sizes or not is_number(cells[-dim - 1]))
        try:
            require(len(cells) == dim + 1 or (is_spaced and (is_blank or is_phrase)), f"got {len(cells) - 1}")
            vector = numbers(cells[-dim:])
        except ValueError as error:
            raise JaxsemError(f"expected a word and {dim} numbers; {error}.") from None
        return _validated_entry(" ".join(cells[:-dim]), vector)

    return dim, parsed
