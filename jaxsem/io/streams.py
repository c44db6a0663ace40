"""Opens users' files: folders, archives, any common compression and any line ending."""

import codecs
import io
import os
import re
import stat
import sys
import tarfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path, PurePath
from typing import IO, TypeVar

from xopen import xopen

from ..core import parsing
from ..core.parsing import PathLike
from ..errors import JaxsemError, require, warn
from ..system.progress import import_tqdm_quietly
from ..system.runtime import cache_folder

Raw = TypeVar("Raw")
Parsed = TypeVar("Parsed")
Lines = Iterator[tuple[int, str]]

HEAD_BYTES = 1 << 16
# A file may hold one malformed record in so many. More suggest that it is not what it was taken for.
RECORDS_PER_ERROR = 100
ENCODING_REMEDY = "Give its encoding, as in --encoding cp1252 or utf-16-le, or save it as UTF-8."
DOWNLOADS = {
    "text8": ("text8.zip", "https://mattmahoney.net/dc/text8.zip", "md5:f26f94c5209bc6159618bad4a559ff81"),
    "google": (
        "questions-words.txt",
        "https://raw.githubusercontent.com/tmikolov/word2vec/master/questions-words.txt",
        "sha256:8c29b3332afc46f3fb8be04cb5297bf96f39aa7131272dff57869b4485b22a36",
    ),
}
_DOCUMENTATION = re.compile(
    r"(?i)(read_?me|licen[sc]e|copying)(\.\w+)?|(meta(data)?|state|dataset_(infos?|dict))\.json"
)
_LINK = "{} is a link, which cannot be followed within an archive. Unpack the archive, and give its folder."
_BYTE_ORDER_MARKS = {
    "utf-8-sig": (codecs.BOM_UTF8,),
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def printable(text: object) -> str:
    """Return the text with control characters escaped, so that they cannot drive a terminal."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in str(text)
    )


def storable(name: str) -> str:
    """Return a file's name with the bytes that are not UTF-8 written out, as in caf\\xe9."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def as_path(location: PathLike) -> Path:
    return parsing.path("a file or folder", location)


def resolve(source: PathLike, name: str) -> Path:
    """Return the cached download if `source` is `name` and no such file exists, or else `source` itself."""
    if str(source) != name or Path(source).exists():
        return as_path(source)
    import_tqdm_quietly()
    import pooch

    file_name, url, checksum = DOWNLOADS[name]
    try:
        return Path(pooch.retrieve(url, checksum, fname=file_name, path=cache_folder()))
    except (OSError, ValueError) as error:
        reason = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise JaxsemError(
            f"Could not download {name} ({reason}). If you are offline, fetch {url} elsewhere, "
            f"then give its path or save it as {cache_folder() / file_name}."
        ) from error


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


@contextmanager
def unpacking(name: PathLike) -> Iterator[None]:
    """Turn any library's error for a damaged file into one message. The system's errors pass through."""
    try:
        yield
    except Exception as error:
        if isinstance(error, JaxsemError | MemoryError) or getattr(error, "errno", None):
            raise
        raise JaxsemError(f"{name} is damaged or cut short ({error}). Fetch it again.") from None


class Skips:
    """Counts what was left out of any number of files, so that each kind gets one warning."""

    def __init__(self, counts_documentation: bool = False) -> None:
        self.counts_documentation = counts_documentation
        self.first: dict[str, str] = {}
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, kind: str, file: str, cause: str) -> None:
        """Count one skip. `kind` is a noun, and `cause` a sentence that starts with the place."""
        self.first.setdefault(kind, cause)
        self.counts[kind][file] += 1

    def report(self) -> None:
        for kind, by_file in self.counts.items():
            count = by_file.total()
            files = f" in {len(by_file):,} files" if len(by_file) > 1 and kind != "file" else ""
            number = f"{count:,} {kind}s{files}. The first:" if count > 1 else f"1 {kind}."
            warn(f"Skipped {number} {self.first[kind]}")


def _is_hidden(name: PurePath) -> bool:
    return any((part.startswith(".") and part != "..") or part == "__MACOSX" for part in name.parts)


def _is_data(name: PurePath, place: str, skips: Skips) -> bool:
    """Return whether a file that was found, rather than named, is to be read."""
    is_documentation = _DOCUMENTATION.fullmatch(name.name)
    if is_documentation and skips.counts_documentation and not _is_hidden(name):
        skips.add("file", place, f"{place} describes the data. To read it too, give it by name.")
    return not (is_documentation or _is_hidden(name))


def files_under(path: Path, skips: Skips) -> list[Path]:
    """Return the file itself, or the data files below a folder, in order.

    Links are followed, but to each folder only once.
    """
    if not path.is_dir():
        return [path]
    entries = []
    visited = set()

    def fail(error: OSError) -> None:
        raise JaxsemError(f"Cannot read {error.filename}: {error.strerror}.")

    for folder, subfolders, names in os.walk(path, onerror=fail, followlinks=True):
        is_new = os.path.realpath(folder) not in visited
        visited.add(os.path.realpath(folder))
        subfolders[:] = sorted(name for name in subfolders if is_new and not _is_hidden(PurePath(name)))
        entries += [Path(folder, name) for name in names if is_new]
    # A broken link stays, so that reading it names the fault. A pipe would wait for ever.
    files = sorted(file for file in entries if file.is_file() or not file.exists())
    return [file for file in files if _is_data(file.relative_to(path), str(file), skips)]


class _Replay(io.RawIOBase):
    """Gives back the bytes already read to identify a stream, then the rest. Pipes cannot seek."""

    def __init__(self, place: str, head: bytes, rest: IO[bytes]) -> None:
        self.place = place
        self.head = io.BytesIO(head)
        self.rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        with unpacking(self.place):
            return self.head.readinto(buffer) or self.rest.readinto(buffer)  # type: ignore[attr-defined]


class Stream:
    """Holds decompressed bytes, a `name` for messages, the first bytes in `head`, and `length` if known."""

    def __init__(self, name: str, source: IO[bytes], skips: Skips, length: int | None = None) -> None:
        self.name = storable(name)
        self.skips = skips
        self.length = length
        with unpacking(self.name):
            self.head = source.read(HEAD_BYTES)
        self.bytes = io.BufferedReader(_Replay(self.name, self.head, source), 1 << 20)
        self.marked = next(
            (name for name, mark in _BYTE_ORDER_MARKS.items() if self.head.startswith(mark)), None
        )

    def overrules(self, declared: str | None) -> bool:
        """Return whether a byte-order mark gives an encoding other than the declared one."""
        family = (self.marked or "").removesuffix("-sig")
        return not codecs.lookup(declared or "ascii").name.startswith(family)

    def preview(self, declared: str | None = None) -> str:
        """Return the start as text, to tell formats apart."""
        return self.head.decode(self.marked or declared or "utf-8", errors="replace")

    def text(self, declared: str | None = None, errors: str = "strict") -> IO[str]:
        if "\0" in self.preview(declared):
            raise UnicodeError(f"{self.name} is a binary file, or UTF-16 without a byte-order mark")
        return io.TextIOWrapper(self.bytes, self.marked or declared or "utf-8", errors)

    def lines(self, limit: int, declared: str | None = None, errors: str = "strict") -> Lines:
        """Yield each line with its number. One longer than `limit` is refused before it fills the memory."""
        text = self.text(declared, errors)
        for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
            if len(line) > limit:
                raise JaxsemError(f"{self.name}, line {number} is past the limit of {limit:,} characters.")
            yield number, line.removesuffix("\n")

    def skip_line(self, kind: str, number: int, line: str) -> None:
        self.skips.add(kind, self.name, f"{self.name}, line {number}: took {line!r:.80} for a {kind}.")

    def parsed(
        self, records: Iterable[tuple[int, Raw]], parse: Callable[[Raw], Parsed], unit: str = "line"
    ) -> Iterator[tuple[int, Parsed]]:
        """Yield the records that `parse` accepts. A few others are skipped, and many are an error."""
        first = ""
        bad = 0
        seen = 0
        for seen, (number, record) in enumerate(records, 1):
            try:
                yield number, parse(record)
            except JaxsemError as error:
                cause = f"{self.name}, {unit} {number}: {error}"
                self.skips.add(unit, self.name, cause)
                first = first or cause
                bad += 1
                if bad > max(RECORDS_PER_ERROR, seen / 2):  # Do not read all of a large file of another kind.
                    break
        total = f" Of {seen:,} {unit}s, {bad:,} are bad." if bad > 1 else ""
        require(bad * RECORDS_PER_ERROR <= seen, first + total)


def _contents(stream: Stream) -> Iterator[Stream]:
    """Yield the decompressed stream, or the members of the tar archive that it holds."""
    # pzstd starts with a skippable frame, which xopen does not know for zstd.
    is_pzstd = re.match(rb"[\x50-\x5f]\x2a\x4d\x18", stream.head)
    skips = stream.skips
    with unpacking(stream.name):
        plain = xopen(stream.bytes, "rb", threads=0, format="zst" if is_pzstd else None)
    stream = stream if plain is stream.bytes else Stream(stream.name, plain, skips)
    is_tar = stream.head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in stream.head[:257]
    if not is_tar:
        yield stream
        return
    with unpacking(stream.name), tarfile.open(None, "r|", stream.bytes, tarfile.BLOCKSIZE) as archive:
        for member in archive:
            name = f"{stream.name}/{PurePath(member.name)}"
            is_link = member.islnk() or member.issym()
            if (member.isfile() or is_link) and _is_data(PurePath(member.name), name, skips):
                require(not is_link, _LINK.format(name))
                yield from _contents(Stream(name, archive.extractfile(member), skips, member.size))  # type: ignore[arg-type]
    # tarfile takes a damaged header for the end, where in truth only zeros follow.
    trailing_blocks = iter(lambda: stream.bytes.read(HEAD_BYTES), b"")
    are_zero = [not block.strip(b"\0") for block in trailing_blocks]
    require(are_zero and all(are_zero), f"{stream.name} is damaged or cut short. Fetch it again.")


def _zip_contents(path: Path, source: IO[bytes], skips: Skips) -> Iterator[Stream]:
    require(source.seekable(), "A zip file cannot be read from a pipe. Give its path.")
    with unpacking(path), zipfile.ZipFile(source) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise JaxsemError(f"{path} is an office document or an e-book. Save it as plain text or CSV.")
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            name = f"{path}/{member.filename}"
            if member.is_dir() or not _is_data(PurePath(member.filename), name, skips):
                continue
            require(not stat.S_ISLNK(member.external_attr >> 16), _LINK.format(name))
            try:
                unpacked = archive.open(member)
            except RuntimeError:
                raise JaxsemError(
                    f"{name} is encrypted, or compressed in a way that Python cannot read, such as Windows's "
                    "Deflate64. Unpack the archive first."
                ) from None
            with unpacked:
                yield from _contents(Stream(name, unpacked, skips, member.file_size))


def open_streams(path: PathLike, skips: Skips | None = None) -> Generator[Stream, None, None]:
    """Yield the contents of a file, of stdin for "-", or of an archive's members. Use it under `reading`.

    No member is extracted. `skips` hears of all that is left out, here or by a reader of the streams.
    """
    path = as_path(path)
    skips = skips or Skips()
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        length = path.stat().st_size if path.is_file() else None
        stream = Stream("stdin" if str(path) == "-" else str(path), source, skips, length)
        is_zip = stream.head.startswith(b"PK\x03\x04")
        yield from _zip_contents(path, source, skips) if is_zip else _contents(stream)


@contextmanager
def only_stream(path: PathLike, remedy: str = "Save it as UTF-8.") -> Iterator[Stream]:
    """Open a file, or an archive's only member, under `reading`, and warn of what was skipped."""
    with reading(path, remedy), closing(open_streams(path)) as streams:
        if (stream := next(streams, None)) is None:
            raise JaxsemError(f"{path} holds no files.")
        try:
            yield stream
        finally:  # This also explains why the member could not be read.
            if not isinstance(sys.exception(), KeyboardInterrupt) and (other := next(streams, None)):
                raise JaxsemError(f"{path} holds {other.name} too. Unpack the one file that you want.")
    stream.skips.report()
