"""Read a corpus in any format, as one stream of text in which `END` closes each document."""

import csv
import glob
import html
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..io.streams import ENCODING_REMEDY, Lines, Skips, Stream, files_under, open_streams, reading, resolve
from ..io.tables import MAX_TITLES, RowCells, split
from ..system import hosts
from ..system.progress import Advance
from .lines import are_single_tokens, document_unit
from .rules import CountingOptions

END = "\0"
READ_CHARACTERS = MAX_ALIGNED = 1 << 20
MAX_RECORD = 1 << 26
# So many of the first documents are looked at, to see whether they are paths or tokens.
PEEKED = 100
# What a document is in the formats that mark their own.
RECORD_UNITS = {
    "wikiextractor": "article",
    "mediawiki": "article",
    "jsonl": "record",
    "csv": "row",
    "parquet": "row",
}
_BLANK_LINE = re.compile(r"^[^\S\n]*\n", re.MULTILINE)
_ATTRIBUTE = r"""\s+[\w:-]+\s*=\s*(?:"[^"\n]*"|'[^'\n]*')"""
_DOC_TAG = re.compile(rf"<(?:/doc\s*>|doc(?:{_ATTRIBUTE})*\s*>|doc\s[^\n]*>)", re.IGNORECASE)
# Counting these would count their markup.
_NOT_TEXT = {
    r"(?m)^(1\t(?:[^\t\n]*\t){8}[^\t\n]*$|-DOCSTART-)": "annotated text, with a word a line as in CoNLL",
    r"(?i)\A(<[?!][^>]*>\s*)*<(!doctype html|html)[\s>]": "a web page",
    r"\A<\?xml\s": "XML",
    r"\A%PDF-\d": "a PDF document",
    r"\A\{\\rtf\d": "an RTF document",
    r"\AWARC/\d": "a web archive",
    r"\A(WEBVTT|\d+\s+\d\d:\d\d:\d\d[,.]\d+ -->)": "a file of subtitles",
}
# Text that was escaped twice has &amp;lt; for <.
_ENTITY = re.compile(r"&(?:amp;)*(#?\w+;)")
_REFERENCE = re.compile(r"<ref\b[^<>]*(?:/>|>(?:[^<]|<(?!/?ref\b))*+</ref\s*>)", re.IGNORECASE)
# Extractors leave some references half removed. A stray tag must not swallow the paragraphs up to the next.
_REFERENCE_IN_A_LINE = re.compile(_REFERENCE.pattern.replace("[^<", r"[^\n\0<"), re.IGNORECASE)
_TAG = re.compile(r"""</?[A-Za-z]\w*(?:\s+[\w:-]+\s*=\s*(?:"[^"\n\0]*"|'[^'\n\0]*'|[^\s\0<>"']+))*\s*/?>""")
# Each wiki has its own names for the namespace of files, and its dump does not list the older ones.
_MEDIA = re.compile(
    r"(?i)[^:]+:.*\.(jpe?g|png|gif|svg|tiff?|webp|xcf|og[agv]|webm|mp3|wav|flac|midi?|pdf|djvu)"
)
_OTHER_LANGUAGE = re.compile(r"([a-z]{2,3}(-[a-z]+)*|simple):.*")
_SWITCH_OR_STYLE = re.compile(r"__[A-Z_]+__|''+")


class Corpus:
    """A corpus is files, strings or lists of tokens. Each process of a job reads its own share of them.

    Attributes:
        files: All the files, if the corpus is in files.
        documents: This process's strings or lists of tokens, if it is not.
        consulted: The rules that the corpus has a use for. Reading the files adds to them.
        wrapped_files: How many were found to be wrapped, and so were taken by paragraph.
        units: What was taken for a document in the files, such as "line" or "article".
    """

    def __init__(self, source: object, counting: CountingOptions) -> None:
        kind = type(source).__name__
        if isinstance(source, str | os.PathLike):
            source = [Path(source)]
        if not isinstance(source, Iterable):
            raise JaxsemError(f"Cannot read a corpus from {kind}.")
        if isinstance(source, Mapping) or hasattr(source, "columns"):
            remedy = "Give just the texts, as in table['text']."
            raise JaxsemError(f"Counting a {kind} would count its keys or its columns. {remedy}")
        # Only strings are read ahead: a generator of token lists may reuse its list.
        first = list(islice(items := iter(source), 1))
        require(first, "The corpus is empty: it holds no documents.")
        first += islice(items, PEEKED - 1 if isinstance(first[0], str) else 0)
        self.counting = counting
        self.skips = Skips(counts_documentation=True)
        self.wrapped_files = 0
        self.consulted: set[str] = set()
        self.units: set[str] = set()
        self.files: list[Path] = []
        self.documents = islice(chain(first, items), hosts.rank(), None, hosts.group_size())
        if isinstance(first[0], os.PathLike):
            self.files = _corpus_files(chain(first, items), self.skips)
            self.consulted = {"tokenizer", "document", "format"}
        elif isinstance(first[0], str):
            require(
                2 * sum(_looks_like_path(str(item)) for item in first) < len(first),  # A stray one is text.
                f"Strings in a list are documents, and these look like paths, as {first[0]!r:.80} does. "
                "Wrap each in pathlib.Path.",
            )
            require(
                not are_single_tokens(list(map(str, first))),
                f"Strings in a list are documents, and these are single tokens, as {first[0]!r:.80} is. "
                "Give a list of documents, each of them a list of its tokens: [tokens].",
            )
            self.consulted = {"tokenizer"}

    def texts(self, advance: Advance) -> Iterator[str]:
        """Yield the text of the files or the strings. `advance` is called for each finished file."""
        for file in self.files[hosts.rank() :: hosts.group_size()]:
            with reading(file, ENCODING_REMEDY):
                for stream in open_streams(file, self.skips):
                    yield from self._read(stream)
            advance(1)
        for text in () if self.files else self.documents:
            if not isinstance(text, str):
                raise JaxsemError(f"Documents must be all strings or all lists of tokens; got {text!r:.60}.")
            yield text.replace(END, " ") + END

    def _read(self, stream: Stream) -> Iterator[str]:
        counting = self.counting
        unit = self.counting.document
        kind = _detect_format(stream, counting) if counting.format == "auto" else counting.format
        if kind in ("jsonl", "csv", "parquet"):
            self.consulted.add("text_field")
        if kind != "parquet" and not stream.overrules(counting.encoding):
            self.consulted.add("encoding")
        if unit == "auto" and kind == "text":
            unit = document_unit(stream.preview(counting.encoding), stream.name)
            self.wrapped_files += unit == "paragraph"
        self.units.add(RECORD_UNITS[kind] if unit == "auto" else unit)
        for text in _READERS[kind](stream, counting):
            text = text if kind in ("text", "wikiextractor") else text.replace(END, " ") + END
            text = _BLANK_LINE.sub(END, text) if unit == "paragraph" else text
            text = text.replace("\n", END) if unit == "line" else text
            yield text.replace(END, " ") if unit == "file" else text
        yield END


def _looks_like_path(text: str) -> bool:
    """Return whether it names something on disk, or has the form of a path."""
    if len(text) > 4096 or "\0" in text or "\n" in text:
        return False
    form = r"(?i)\S*([/\\*]\S*|\.(txt|jsonl?|[ct]sv|xml|tar|parquet|gz|bz2|xz|zip|zst))"
    path = os.path.expanduser(text)
    # With a space in it, a mistyped name or a pattern still shows by its folder.
    is_on_disk = os.path.exists(path) or os.path.isdir(os.path.dirname(path).rstrip("/"))
    return is_on_disk or bool(re.fullmatch(form, text))


def _corpus_files(locations: Iterable[PathLike], skips: Skips) -> list[Path]:
    """Return the files that paths, folders, glob patterns, "-" and "text8" stand for, each of them once."""
    files: dict[str, Path] = {}
    for location in locations:
        with reading(location):
            matches = _matches(resolve(location, "text8"))
            text_files = [file for match in matches for file in files_under(match, skips)]
        require(matches, f"{location} does not exist. Check the path.")
        skipped = skips.first.get("file", "")
        require(text_files, f"{location} holds no files of text, so the corpus is empty. {skipped}".strip())
        for file in text_files:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _matches(path: Path) -> list[Path]:
    """Return the paths that match a pattern.

    A name that exists is no pattern, though it may hold [ or *. That goes for the folders above it too.
    """
    if str(path) == "-" or path.exists():
        return [path]
    root = next((folder for folder in path.parents if folder.is_dir()), Path(path.anchor))
    names = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)
    return sorted(root / name for name in names)


def _detect_format(stream: Stream, counting: CountingOptions) -> str:
    if stream.head.startswith(b"PAR1") and b"\0" in stream.head:
        return "parquet"
    start = stream.preview(counting.encoding).lstrip()
    if re.match(r"(<[?!][^>]*>\s*)*<(\w+:)?mediawiki\b", start):
        return "mediawiki"
    first_lines = [line.strip() for line in start.splitlines() if line.strip()][:MAX_TITLES]
    # A bare <doc> that is never closed is only a word of the text.
    opening = r"<doc[\s>]" if "</doc" in start.lower() else r"<doc\s+[\w:-]+\s*="
    if any(re.match(opening, line, re.IGNORECASE) for line in first_lines):
        return "wikiextractor"
    require(
        not re.match(r'(\[\s*)++(\{\s*"|"(\\.|[^"\\])*+("\s*[],]|\\?$))', start),
        f"{stream.name} is a JSON array. Convert it to JSON Lines, as with `jq -c '.[]'` for records or "
        "`jq -c '{text: .[]}'` for texts, or give --format text to count it as it is.",
    )
    if re.match(r'\{\s*"', start) or any(re.match(r'\{\s*"[^"]*"\s*:', line) for line in first_lines):
        return "jsonl"
    number, _, names = _csv_header(start, counting.text_field)
    # A sentence can hold the field's name between commas, but then has spaces about it.
    is_header = names[1:] and " " not in names[0] and ", " not in start.splitlines()[number - 1]
    has_suffix = re.search(r"(?i)\.[ct]sv(\.\w+)?$", stream.name)
    if has_suffix or (is_header and _matching_fields(names, counting.text_field)):
        return "csv"
    remedy = "Extract its plain text, or give --format text to count it as it is."
    for pattern, kind in _NOT_TEXT.items():
        require(not re.search(pattern, start), f"{stream.name} is {kind}. {remedy}")
    return "text"


def _blocks(stream: Stream, counting: CountingOptions) -> Iterator[str]:
    """Yield blocks of text that end with a line, so that no tag is cut, unless that line is very long."""
    text = stream.text(counting.encoding)
    for block in iter(lambda: text.read(READ_CHARACTERS), ""):
        yield (block + text.readline(MAX_ALIGNED)).replace(END, " ")


def _wikiextractor(stream: Stream, counting: CountingOptions) -> Iterator[str]:
    title = ""
    has_started = False
    for block in _blocks(stream, counting):
        block = _DOC_TAG.sub(END, block)
        if not has_started:
            before, mark, block = block.partition(END)
            title = title or before.strip()
            has_started = bool(mark)
        yield _without_html(block)
    if title:
        cause = f"{stream.name} has text before the first <doc>, from {title!r:.60}. --format text counts it."
        stream.skips.add("preamble", stream.name, cause)


def _without_html(text: str) -> str:
    """Return the text with its entities decoded, and without tags or references within a line."""
    text = _ENTITY.sub(lambda match: html.unescape(f"&{match[1]}"), text)
    return _TAG.sub(" ", _REFERENCE_IN_A_LINE.sub("", text))


def _mediawiki(stream: Stream, counting: CountingOptions) -> Iterator[str]:
    """Yield the latest text of each article."""
    require(find_spec("mwparserfromhell"), f"The MediaWiki dump {stream.name} needs jaxsem's extra `wiki`.")
    namespaces = {"file", "image", "category"}
    root = None
    markup = ""
    for event, element in _xml_events(stream, counting):
        root = element if root is None else root
        tag = element.tag.rpartition("}")[2] if event == "end" else None
        if tag == "namespace" and element.text:
            namespaces.add(element.text.lower())
        elif tag == "revision":
            markup = element.findtext("{*}text") or ""
            element.clear()
        elif tag == "page":
            if (element.findtext("{*}ns") or "0").strip() == "0" and element.find("{*}redirect") is None:
                yield f"{element.findtext('{*}title') or ''}\n{_without_wiki_markup(markup, namespaces)}"
            root.clear()
            markup = ""


def _xml_events(stream: Stream, counting: CountingOptions) -> Iterator[tuple[str, ElementTree.Element]]:
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(("start", "end"))
    held = 0
    try:
        for block in _blocks(stream, counting):
            held = len(block) + (0 if "revision>" in block else held)
            if held > MAX_RECORD:
                raise JaxsemError(f"{stream.name} has a page past the limit of {MAX_RECORD:,} characters.")
            parser.feed(block)
            yield from parser.read_events()  # type: ignore[misc]
        parser.close()
        yield from parser.read_events()  # type: ignore[misc]
    except ElementTree.ParseError as error:
        raise JaxsemError(f"{stream.name} is not well-formed XML ({error}). Is it cut short?") from None


def _without_wiki_markup(markup: str, namespaces: Collection[str]) -> str:
    """Remove templates, references, and links to files, to other languages or into these namespaces."""
    import mwparserfromhell

    # Left to the parser, one unclosed '' would turn a whole table into text.
    code = mwparserfromhell.parse(_REFERENCE.sub("", markup), skip_style_tags=True)
    for link in code.filter_wikilinks():
        title = str(link.title).strip()
        is_outside = ":" in title and title.partition(":")[0].strip().lower() in namespaces
        if is_outside or _MEDIA.fullmatch(title) or (_OTHER_LANGUAGE.fullmatch(title) and not link.text):
            link.text = " "
    for tag in code.filter_tags():
        if str(tag.tag).lower() in ("td", "th", "br", "li", "p", "div"):
            tag.contents.append(" ")
    return _TAG.sub(" ", _SWITCH_OR_STYLE.sub("", code.strip_code()))


def _matching_fields(names: list[str], wanted: str) -> list[str]:
    return [wanted] if wanted in names else [name for name in names if name.lower() == wanted.lower()]


def _field(names: Iterable[str], wanted: str, where: str) -> str:
    matches = _matching_fields(names := list(names), wanted)
    remedy = "Name the right one with --text-field, or give --format text to count all of it."
    require(matches, f"{where} has no field {wanted!r}, only {names!s:.300}. {remedy}")
    return matches[0]


def _text(value: object, where: str) -> str:
    require(value is None or isinstance(value, str), f"{where} has {type(value).__name__} in its text field.")
    return str(value or "")


def _json_lines(stream: Stream, counting: CountingOptions) -> Iterator[str]:
    def records() -> Lines:
        has_started = False
        for number, line in stream.lines(MAX_RECORD, counting.encoding):
            line = line.lstrip("\ufeff").strip()
            if line and (has_started := has_started or number > MAX_TITLES or line[0] in "{["):
                yield number, line
            elif line:
                stream.skip_line("title", number, line)

    return (text for _, text in stream.parsed(records(), partial(_json_text, field=counting.text_field)))


def _json_text(line: str, field: str) -> str:
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        raise JaxsemError(f"it is not JSON ({error}). For plain text, give --format text.") from None
    require(isinstance(record, dict), "it is not a JSON object.")
    text = _text(record[_field(record, field, "it")], "it")
    # WikiExtractor, whose addresses have this form, escapes HTML in JSON too.
    return _without_html(text) if "?curid=" in str(record.get("url")) else text


def _csv(stream: Stream, counting: CountingOptions) -> Iterator[str]:
    start = stream.preview(counting.encoding)
    if not start.strip():
        return
    skipped, separator, names = _csv_header(start, counting.text_field)
    column = names.index(_field(names, counting.text_field, f"The table {stream.name}"))
    lines = (line + "\n" for number, line in stream.lines(MAX_RECORD, counting.encoding) if number > skipped)
    quote = None if separator == "\t" and _are_quotes_text(start) else '"'
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    rows = csv.reader(lines, delimiter=separator, quotechar=quote, strict=True)

    def text(row: RowCells) -> str:
        fits = len(row) >= len(names) and not any(row[len(names) :])
        require(fits, f"it has {len(row)} fields, and the header has {len(names)}.")
        return row[column]

    filled = ((skipped + rows.line_num, row) for row in rows if "".join(row).strip())
    try:
        yield from (document for _, document in stream.parsed(filled, text))
    except csv.Error as error:
        where = f"{stream.name}, up to line {skipped + rows.line_num},"
        raise JaxsemError(f"{where} is not CSV ({error}). Check the quotes of that row.") from None


def _csv_header(start: str, field: str) -> tuple[int, str, list[str]]:
    """Return the number, separator and cells of a first line that names `field`, or else of the widest."""
    lines = enumerate(start.splitlines()[:MAX_TITLES] or [""], 1)
    headers = [(number, mark, split(line, mark)) for number, line in lines for mark in ",\t;|"]
    return max(headers, key=lambda header: (bool(_matching_fields(header[2], field)), len(header[2])))


def _are_quotes_text(start: str) -> bool:
    """Return whether quotation marks are part of the text of the fields.

    Many writers of tab-separated files never quote, so a field of theirs can begin with a quotation.
    """
    try:
        list(csv.reader(io.StringIO(start, None), delimiter="\t", strict=True))
    except csv.Error as error:
        return "expected after" in str(error)
    return False


def _parquet(stream: Stream, counting: CountingOptions) -> Iterator[str]:
    # Parquet keeps its index at the end, so the stream has to become a file that can seek.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.parquet")
        with open(path, "wb") as copy:
            shutil.copyfileobj(stream.bytes, copy)
        try:
            stored = pl.scan_parquet(path, glob=False)
            column = stored.select(_field(stored.collect_schema(), counting.text_field, stream.name))
            for batch in column.collect_batches(chunk_size=1000):
                yield from (_text(value, stream.name) for value in batch.to_series())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise JaxsemError(f"{stream.name} is not a whole Parquet file ({error}).") from None


# The first two give blocks of text with their documents marked, and the others whole documents.
_READERS: dict[str, Callable[[Stream, CountingOptions], Iterator[str]]] = {
    "text": _blocks,
    "wikiextractor": _wikiextractor,
    "jsonl": _json_lines,
    "csv": _csv,
    "parquet": _parquet,
    "mediawiki": _mediawiki,
}
