"""Corpus files of every format, as one stream of text in which `END` closes each document."""

import glob
import json
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

import polars as pl

from ..core.errors import JaxsemError, require, warn
from ..core.parsing import PathLike
from ..files.downloads import resolve
from ..files.streams import Stream, files_under, numbered_lines, open_streams, reading
from .rules import Rules

END = "\0"
READ_CHARACTERS = 1 << 20
MAX_RECORD = 1 << 26
_DOC_TAG = re.compile(
    r"""<(?:/doc\s*>|doc(?:\s+[\w:-]+\s*=\s*(?:"[^"\n]*"|'[^'\n]*'))*\s*>|doc\s[^\n]*>)""", re.IGNORECASE
)
_REFERENCE = re.compile(r"<ref\b[^<>]*/>|<ref\b[^<>]*>[^<]*</ref>", re.IGNORECASE)


def corpus_files(locations: Iterable[PathLike]) -> list[Path]:
    """The files that paths, folders, glob patterns, "-" and "text8" stand for."""
    files = []
    for location in locations:
        path = resolve(location, "text8")
        exists = str(path) == "-" or path.exists()
        matches = [path] if exists else sorted(map(Path, glob.glob(os.fspath(path), recursive=True)))
        require(matches, f"{location} does not exist. Check the path.")
        # A pattern such as ** matches both a folder and its files.
        found = list(dict.fromkeys(file for match in matches for file in files_under(match)))
        require(found, f"{location} holds no files, so the corpus is empty.")
        files += found
    repeats = [file for file, times in Counter(map(os.path.realpath, files)).items() if times > 1]
    if repeats:
        others = f", and so are {len(repeats) - 1:,} other files" if repeats[1:] else ""
        warn(f"{repeats[0]} is given more than once, and is counted each time{others}.")
    return files


def read_file(path: Path, rules: Rules, consulted: set[str]) -> Iterator[str]:
    """Adds to `consulted` the rules that only some files need."""
    with reading(path, "Give its encoding, as in --encoding cp1252, or convert it to UTF-8."):
        for stream in open_streams(path):
            kind = _detect(stream, rules) if rules.format == "auto" else rules.format
            consulted |= {"text_field"} if kind in ("jsonl", "parquet") else set()
            consulted |= set() if kind == "parquet" or stream.has_mark else {"encoding"}
            for text in _READERS[kind](stream, rules):
                yield text.replace(END, " ") if rules.document == "file" else text
            yield END


def as_document(text: str) -> str:
    return text.replace(END, " ") + END


def _detect(stream: Stream, rules: Rules) -> str:
    if stream.head.startswith(b"PAR1") and b"\0" in stream.head:
        return "parquet"
    require(
        stream.head[257:262] != b"ustar", f"{stream.name} is a tar archive. Unpack it, and give the folder."
    )
    start = stream.preview(rules.encoding).lstrip()
    if re.match(r"(<[?!][^>]*>\s*)*<(\w+:)?mediawiki\b", start):
        return "mediawiki"
    first_lines = [line.strip() for line in start.splitlines() if line.strip()][:5]
    if any(re.match(r"<doc[\s>]", line, re.IGNORECASE) for line in first_lines):
        return "wikiextractor"
    require(
        not re.match(r'\[\s*\{\s*"', start),
        f"{stream.name} is a JSON array. Convert it to JSON Lines, as with `jq -c '.[]'`.",
    )
    is_json = re.match(r'\{\s*"', start) or any(re.match(r'\{\s*"[^"]*"\s*:', line) for line in first_lines)
    return "jsonl" if is_json else "text"


def _blocks(text: IO[str]) -> Iterator[str]:
    for block in iter(lambda: text.read(READ_CHARACTERS), ""):
        yield block.replace(END, " ")


def _plain(stream: Stream, rules: Rules) -> Iterator[str]:
    for block in _blocks(stream.text(rules.encoding)):
        yield block.replace("\n", END)


def _wikiextractor(stream: Stream, rules: Rules) -> Iterator[str]:
    held, started = "", False
    for block in _blocks(stream.text(rules.encoding)):
        block = held + block
        # Hold back the end of an unfinished line, in case a tag is cut there.
        cut = block.find("<", max(block.rfind("\n") + 1, len(block) - 8192))
        block, held = (block, "") if cut < 0 else (block[:cut], block[cut:])
        if not started and (first := _DOC_TAG.search(block)):
            # Text before the first document is a title.
            block, started = block[first.start() :], True
        yield _DOC_TAG.sub(END, block) if started else ""
    yield _DOC_TAG.sub(END, held)


def _field(names: Iterable[str], wanted: str, where: str) -> str:
    names = list(names)
    matches = (
        [wanted] if wanted in names else [name for name in names if name.strip().lower() == wanted.lower()]
    )
    require(matches, f"{where} has no field {wanted!r}, only {names}. Name the right one with --text-field.")
    return matches[0]


def _record_text(value: object, where: str) -> str:
    require(value is None or isinstance(value, str), f"{where}: the text field holds {type(value).__name__}.")
    return as_document(str(value or ""))


def _json_lines(stream: Stream, rules: Rules) -> Iterator[str]:
    records = 0
    for number, line in numbered_lines(stream.name, stream.text(rules.encoding), MAX_RECORD):
        line = line.lstrip("\ufeff").strip()
        is_title = not records and number <= 5 and not line.startswith(("{", "["))
        if not line or is_title:
            continue
        where = f"{stream.name}, line {number}"
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            raise JaxsemError(
                f"{where} is not JSON ({error}). JSON Lines needs one record a line; for plain text, "
                "give --format text."
            ) from None
        require(isinstance(record, dict), f"{where} is not a JSON object.")
        records += 1
        yield _record_text(record[_field(record, rules.text_field, where)], where)


def _parquet(stream: Stream, rules: Rules) -> Iterator[str]:
    # Parquet keeps its index at the end, so the stream has to become a file that can seek.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.parquet")
        with open(path, "wb") as copy:
            shutil.copyfileobj(stream.bytes, copy)
        try:
            table = pl.scan_parquet(path)
            column = table.select(_field(table.collect_schema(), rules.text_field, stream.name))
            for batch in column.collect_batches(chunk_size=1000):
                yield from (_record_text(value, stream.name) for value in batch.to_series())
        except pl.exceptions.PolarsError as error:
            raise JaxsemError(f"{stream.name} is not a whole Parquet file ({error}).") from None


def _mediawiki(stream: Stream, rules: Rules) -> Iterator[str]:
    """The latest text of each article, without markup, references, images or categories."""
    try:
        import mwparserfromhell
    except ImportError:
        raise JaxsemError(f"{stream.name} is a MediaWiki dump, which needs jaxsem's extra `wiki`.") from None

    prefixes, root, markup = {"file", "image", "category"}, None, ""
    try:
        for event, element in ElementTree.iterparse(stream.text(rules.encoding), ("start", "end")):
            root = element if root is None else root
            tag = element.tag.rpartition("}")[2] if event == "end" else None
            if tag == "namespace" and element.text:
                prefixes.add(element.text.lower())
            elif tag == "revision":
                markup = element.findtext("{*}text") or ""
                element.clear()
            elif tag == "page":
                if (element.findtext("{*}ns") or "0").strip() == "0" and element.find("{*}redirect") is None:
                    code = mwparserfromhell.parse(_REFERENCE.sub("", markup))
                    code.nodes[:] = [node for node in code.nodes if not _links_outside(node, prefixes)]
                    yield as_document(f"{element.findtext('{*}title') or ''}\n{code.strip_code()}")
                root.clear()
                markup = ""
    except ElementTree.ParseError as error:
        raise JaxsemError(f"{stream.name} is not well-formed XML ({error}). Is it cut short?") from None


def _links_outside(node: object, prefixes: set[str]) -> bool:
    prefix, colon, _ = str(getattr(node, "title", "")).partition(":")
    return bool(colon) and str(node).startswith("[[") and prefix.strip().lower() in prefixes


_READERS = {
    "text": _plain,
    "wikiextractor": _wikiextractor,
    "jsonl": _json_lines,
    "parquet": _parquet,
    "mediawiki": _mediawiki,
}
