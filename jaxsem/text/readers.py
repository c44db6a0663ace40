"""Corpus files of every format, as one stream of text in which `END` closes each document."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..io.downloads import resolve
from ..io.folders import files_under
from ..io.skips import Skips
from ..io.streams import ENCODING_REMEDY, Stream, open_streams, reading
from . import records
from .formats import DOC_TAG, detect, is_wrapped
from .markup import without_html, without_wiki_markup
from .rules import Rules

END = "\0"
READ_CHARACTERS = MAX_ALIGNED = 1 << 20
_BLANK_LINE = re.compile(r"^[^\S\n]*\n", re.MULTILINE)


def _matches(path: Path) -> list[Path]:
    """A name that exists is no pattern, though it may hold [ or *. That goes for the folders above it too."""
    if str(path) == "-" or path.exists():
        return [path]
    root = next((folder for folder in path.parents if folder.is_dir()), Path(path.anchor))
    return sorted(
        root / name for name in glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)
    )


def corpus_files(locations: Iterable[PathLike], skips: Skips) -> list[Path]:
    """The files that paths, folders, glob patterns, "-" and "text8" stand for, each of them once."""
    files: dict[str, Path] = {}
    for location in locations:
        with reading(location):
            matches = _matches(resolve(location, "text8"))
            found = [file for match in matches for file in files_under(match, skips)]
        require(matches, f"{location} does not exist. Check the path.")
        skipped = skips.first.get("file", "")
        require(found, f"{location} holds no files of text, so the corpus is empty. {skipped}".strip())
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def read_file(
    path: Path, rules: Rules, consulted: set[str], wrapped: list[str], skips: Skips
) -> Iterator[str]:
    """Adds to `consulted` the rules that only some files need, and to `wrapped` those taken by paragraph."""
    with reading(path, ENCODING_REMEDY):
        for stream in open_streams(path, skips):
            kind, unit = detect(stream, rules) if rules.format == "auto" else rules.format, rules.document
            consulted |= {"text_field"} if kind in ("jsonl", "csv", "parquet") else set()
            consulted |= set() if kind == "parquet" or stream.overrules(rules.encoding) else {"encoding"}
            if unit == "auto" and kind == "text":
                unit = "paragraph" if is_wrapped(stream.preview(rules.encoding)) else "line"
                wrapped += [stream.name] * (unit == "paragraph")
            for text in _READERS[kind](stream, rules, skips):
                text = text if kind in ("text", "wikiextractor") else as_document(text)
                text = _BLANK_LINE.sub(END, text) if unit == "paragraph" else text
                text = text.replace("\n", END) if unit == "line" else text
                yield text.replace(END, " ") if unit == "file" else text
            yield END


def as_document(text: str) -> str:
    return text.replace(END, " ") + END


def _blocks(stream: Stream, rules: Rules) -> Iterator[str]:
    """Each ends with a line, so that no tag is cut, unless that line is very long."""
    text = stream.text(rules.encoding)
    for block in iter(lambda: text.read(READ_CHARACTERS), ""):
        yield (block + text.readline(MAX_ALIGNED)).replace(END, " ")


def _wikiextractor(stream: Stream, rules: Rules, skips: Skips) -> Iterator[str]:
    title, has_started = "", False
    for block in _blocks(stream, rules):
        block = DOC_TAG.sub(END, block)
        if not has_started:
            before, mark, block = block.partition(END)
            title, has_started = title or before.strip(), bool(mark)
        yield without_html(block)
    if title:
        cause = f"{stream.name} has text before the first <doc>, from {title!r:.60}. --format text counts it."
        skips.add("preamble", stream.name, cause)


def _mediawiki(stream: Stream, rules: Rules, _: Skips) -> Iterator[str]:
    """The latest text of each article."""
    require(find_spec("mwparserfromhell"), f"The MediaWiki dump {stream.name} needs jaxsem's extra `wiki`.")
    namespaces, root, markup = {"file", "image", "category"}, None, ""
    for event, element in _xml_events(stream, rules):
        root = element if root is None else root
        tag = element.tag.rpartition("}")[2] if event == "end" else None
        if tag == "namespace" and element.text:
            namespaces.add(element.text.lower())
        elif tag == "revision":
            markup = element.findtext("{*}text") or ""
            element.clear()
        elif tag == "page":
            if (element.findtext("{*}ns") or "0").strip() == "0" and element.find("{*}redirect") is None:
                yield f"{element.findtext('{*}title') or ''}\n{without_wiki_markup(markup, namespaces)}"
            root.clear()
            markup = ""


def _xml_events(stream: Stream, rules: Rules) -> Iterator[tuple[str, ElementTree.Element]]:
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(("start", "end"))
    held, limit = 0, records.MAX_RECORD
    try:
        for block in _blocks(stream, rules):
            held = len(block) + (0 if "revision>" in block else held)
            require(held <= limit, f"{stream.name} has a page past the limit of {limit:,} characters.")
            parser.feed(block)
            yield from parser.read_events()  # type: ignore[misc]
        parser.close()
        yield from parser.read_events()  # type: ignore[misc]
    except ElementTree.ParseError as error:
        raise JaxsemError(f"{stream.name} is not well-formed XML ({error}). Is it cut short?") from None


# The first two give blocks of text with their documents marked, and the others whole documents.
_READERS: dict[str, Callable[[Stream, Rules, Skips], Iterator[str]]] = {
    "text": lambda stream, rules, _: _blocks(stream, rules),
    "wikiextractor": _wikiextractor,
    "jsonl": records.json_lines,
    "csv": records.table,
    "parquet": records.parquet,
    "mediawiki": _mediawiki,
}
