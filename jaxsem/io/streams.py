"""Opening users' files: any common compression, any line ending."""

import codecs
import io
import re
import stat
import sys
import tarfile
import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import PurePath
from typing import IO

from xopen import xopen

from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from .folders import is_data
from .output import as_path
from .skips import Skips
from .text import storable

HEAD_BYTES = 1 << 16
Lines = Iterator[tuple[int, str]]
ENCODING_REMEDY = "Give its encoding, as in --encoding cp1252 or utf-16-le, or save it as UTF-8."
# pzstd starts with a skippable frame, which xopen does not know for zstd.
_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
_LINK = "{} is a link, which cannot be followed within an archive. Unpack the archive, and give its folder."
_MARKS = {
    "utf-8-sig": (codecs.BOM_UTF8,),
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


@contextmanager
def unpacking(name: PathLike) -> Iterator[None]:
    try:
        yield
    except (JaxsemError, MemoryError):
        raise
    except Exception as error:  # Each library has its own errors for damage. Only the system's have a number.
        if getattr(error, "errno", None):
            raise
        raise JaxsemError(f"{name} is damaged or cut short ({error}). Fetch it again.") from None


class _Replay(io.RawIOBase):
    """Gives back the bytes already read to identify a stream, then the rest. Pipes cannot seek."""

    def __init__(self, place: str, head: bytes, rest: IO[bytes]) -> None:
        self.place, self.head, self.rest = place, io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        with unpacking(self.place):
            return self.head.readinto(buffer) or self.rest.readinto(buffer)  # type: ignore[attr-defined]


class Stream:
    """Decompressed bytes, with a `name` for messages, their first bytes in `head`, and `length` if known."""

    def __init__(self, name: str, source: IO[bytes], length: int | None = None) -> None:
        self.name, self.length = storable(name), length
        with unpacking(self.name):
            self.head = source.read(HEAD_BYTES)
        self.bytes = io.BufferedReader(_Replay(self.name, self.head, source), 1 << 20)
        self.marked = next((name for name, mark in _MARKS.items() if self.head.startswith(mark)), None)

    def overrules(self, declared: str | None) -> bool:
        """Whether a byte-order mark gives an encoding other than the declared one."""
        family = (self.marked or "").removesuffix("-sig")
        return not codecs.lookup(declared or "ascii").name.startswith(family)

    def preview(self, declared: str | None = None) -> str:
        """The start as text, to tell formats apart."""
        return self.head.decode(self.marked or declared or "utf-8", errors="replace")

    def text(self, declared: str | None = None, errors: str = "strict") -> IO[str]:
        if "\0" in self.preview(declared):
            raise UnicodeError(f"{self.name} is a binary file, or UTF-16 without a byte-order mark")
        return io.TextIOWrapper(self.bytes, self.marked or declared or "utf-8", errors)

    def lines(self, limit: int, declared: str | None = None, errors: str = "strict") -> Lines:
        """Each with its number. One longer than `limit` is refused before it fills the memory."""
        text = self.text(declared, errors)
        for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
            if len(line) > limit:
                raise JaxsemError(f"{self.name}, line {number} is past the limit of {limit:,} characters.")
            yield number, line.removesuffix("\n")


@contextmanager
def reading(name: PathLike, remedy: str = "Save it as UTF-8.") -> Iterator[None]:
    """Turn the errors of reading a file into messages that name it."""
    try:
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 10]
        raise JaxsemError(f"{name} cannot be decoded as {error.encoding}, near {near!r}. {remedy}") from None
    except UnicodeError as error:
        raise JaxsemError(f"{name} cannot be decoded: {error}. {remedy}") from None
    except FileNotFoundError:
        raise JaxsemError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        raise JaxsemError(f"Cannot read {name}: {error.strerror or error}.") from None


def _contents(stream: Stream, skips: Skips | None) -> Iterator[Stream]:
    """The stream decompressed, or the members of the tar archive that it holds."""
    is_zstd = _SKIPPABLE_FRAME.match(stream.head)
    with unpacking(stream.name):
        plain = xopen(stream.bytes, "rb", threads=0, format="zst" if is_zstd else None)
    stream = stream if plain is stream.bytes else Stream(stream.name, plain)
    if stream.head[257:263] not in (b"ustar\0", b"ustar ") or b"\0" not in stream.head[:257]:
        yield stream
        return
    with unpacking(stream.name), tarfile.open(None, "r|", stream.bytes, tarfile.BLOCKSIZE) as archive:
        for member in archive:
            name = f"{stream.name}/{PurePath(member.name)}"
            is_link = member.islnk() or member.issym()
            if (member.isfile() or is_link) and is_data(PurePath(member.name), name, skips):
                require(not is_link, _LINK.format(name))
                yield from _contents(Stream(name, archive.extractfile(member), member.size), skips)  # type: ignore[arg-type]
    # tarfile takes a damaged header for the end, where in truth only zeros follow.
    ends = [not block.strip(b"\0") for block in iter(lambda: stream.bytes.read(HEAD_BYTES), b"")]
    require(ends and all(ends), f"{stream.name} is damaged or cut short. Fetch it again.")


def _zip_member(name: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    require(not stat.S_ISLNK(member.external_attr >> 16), _LINK.format(name))
    try:
        return archive.open(member)
    except RuntimeError:
        cause = "is encrypted, or compressed in a way that Python cannot read, such as Windows's Deflate64"
        raise JaxsemError(f"{name} {cause}. Unpack the archive first.") from None


def open_streams(path: PathLike, skips: Skips | None = None) -> Generator[Stream, None, None]:
    """The contents of a file, of stdin for "-", or of each member of an archive. Use under `reading`.

    No member is extracted. `skips` hears of those that are left out as documentation.
    """
    path = as_path(path)
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        length = path.stat().st_size if path.is_file() else None
        stream = Stream("stdin" if str(path) == "-" else str(path), source, length)
        if not stream.head.startswith(b"PK\x03\x04"):
            yield from _contents(stream, skips)
            return
        require(source.seekable(), "A zip file cannot be read from a pipe. Give its path.")
        with unpacking(path), zipfile.ZipFile(source) as archive:
            require(
                not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()),
                f"{path} is an office document or an e-book. Save it as plain text or CSV.",
            )
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                name = f"{path}/{member.filename}"
                if not member.is_dir() and is_data(PurePath(member.filename), name, skips):
                    with _zip_member(name, archive, member) as unpacked:
                        yield from _contents(Stream(name, unpacked, member.file_size), skips)


@contextmanager
def only_stream(path: PathLike, remedy: str = "Save it as UTF-8.") -> Iterator[Stream]:
    """The contents of a file, or of an archive's only member, under `reading`."""
    with reading(path, remedy), closing(open_streams(path)) as streams:
        if (stream := next(streams, None)) is None:
            raise JaxsemError(f"{path} holds no files.")
        try:
            yield stream
        finally:  # This also explains why the member could not be read.
            if not isinstance(sys.exception(), KeyboardInterrupt) and (other := next(streams, None)):
                raise JaxsemError(f"{path} holds {other.name} too. Unpack the one file that you want.")
