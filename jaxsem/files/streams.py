"""Opening users' files: any common compression, any Unicode encoding, any line ending."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO

from ..core import parsing
from ..core.errors import JaxsemError, require
from ..core.parsing import PathLike
from .output import as_path
from .text import storable

HEAD_BYTES = 1 << 16
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class _Replay(io.RawIOBase):
    """Gives back the bytes already read to identify a stream, then the rest. Pipes cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self.head, self.rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self.head.readinto(buffer) or self.rest.readinto(buffer)  # type: ignore[attr-defined]


class Stream:
    """Decompressed bytes, with a `name` for messages, their first bytes in `head`, and `length` if known."""

    def __init__(self, name: str, source: IO[bytes], length: int | None = None) -> None:
        self.name, self.length = storable(name), length
        self.head = source.read(HEAD_BYTES)
        self.bytes = io.BufferedReader(_Replay(self.head, source), 1 << 20)

    @property
    def has_mark(self) -> bool:
        return self.head.startswith(tuple(mark for mark, _ in _BOMS))

    def encoding(self, declared: str | None = None) -> str:
        """A byte-order mark decides, then `declared`, then the zero bytes of UTF-16; else UTF-8."""
        for mark, name in _BOMS:
            if self.head.startswith(mark):
                return name
        if declared:
            return codecs.lookup(parsing.encoding("encoding", declared)).name
        even, odd = self.head[::2].count(0), self.head[1::2].count(0)
        if max(even, odd) > len(self.head) / 20 + 10 * min(even, odd):
            return "utf-16-le" if odd > even else "utf-16-be"
        return "utf-8"

    def preview(self, declared: str | None = None) -> str:
        """The start as text, to tell formats apart."""
        return self.head.decode(self.encoding(declared), errors="replace")

    def text(self, declared: str | None = None, errors: str = "strict") -> IO[str]:
        require("\0" not in self.preview(declared), f"{self.name} is a binary file, not text.")
        return io.TextIOWrapper(self.bytes, self.encoding(declared), errors)


def is_hidden(name: PurePath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in name.parts)


def files_under(path: Path) -> list[Path]:
    """The file itself, or the visible files below a folder, in order."""
    if not path.is_dir():
        return [path]
    return [
        file for file in sorted(path.rglob("*")) if file.is_file() and not is_hidden(file.relative_to(path))
    ]


def _decompress(stream: Stream) -> Stream:
    head = stream.head
    if head.startswith(b"\x1f\x8b"):
        return Stream(stream.name, gzip.open(stream.bytes))  # type: ignore[arg-type]
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return Stream(stream.name, bz2.open(stream.bytes))
    if head.startswith(b"\xfd7zXZ\0"):
        return Stream(stream.name, lzma.open(stream.bytes))
    require(not head.startswith(b"\x28\xb5\x2f\xfd"), f"{stream.name} is a zstd file. Run `zstd -d` on it.")
    return stream


@contextmanager
def reading(name: PathLike, remedy: str = "Save it as UTF-8.") -> Iterator[None]:
    """Turn the errors of reading a file into messages that name it."""
    try:
        yield
    except UnicodeError as error:
        where = ""
        if isinstance(error, UnicodeDecodeError):
            where = f" ({error.encoding}), near {error.object[max(0, error.start - 20) : error.end + 10]!r}"
        raise JaxsemError(f"{name} has bytes that cannot be decoded{where}. {remedy}") from None
    except FileNotFoundError:
        raise JaxsemError(f"{name} does not exist. Check the path.") from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise JaxsemError(f"{name} is damaged or cut short ({error}). Fetch it again.") from None
    except OSError as error:
        raise JaxsemError(f"Cannot read {name}: {error.strerror or error}.") from None


def open_streams(path: PathLike) -> Generator[Stream, None, None]:
    """The contents of a file, of each member of a zip file, or of stdin for "-". Use under `reading`."""
    path = as_path(path)
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        length = path.stat().st_size if path.is_file() else None
        stream = Stream("stdin" if str(path) == "-" else str(path), source, length)
        if not stream.head.startswith(b"PK\x03\x04"):
            yield _decompress(stream)
            return
        require(source.seekable(), "A zip file cannot be read from a pipe. Give its path.")
        archive = stack.enter_context(zipfile.ZipFile(source))
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if not member.is_dir() and not is_hidden(PurePath(member.filename)):
                require(not member.flag_bits & 1, f"{path} is encrypted. Unpack it first.")
                with archive.open(member) as unpacked:
                    yield _decompress(Stream(f"{path}/{member.filename}", unpacked, member.file_size))


def numbered_lines(name: str, text: IO[str], limit: int) -> Iterator[tuple[int, str]]:
    """Lines with their numbers. One longer than `limit` is refused before it fills the memory."""
    for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
        require(len(line) <= limit, f"{name}, line {number}: longer than the limit of {limit:,} characters.")
        yield number, line
