"""Text without HTML and wiki markup."""

import html
import re
from collections.abc import Collection

# Text that was escaped twice has &amp;lt; for <.
_ENTITY = re.compile(r"&(?:amp;)*(#?\w+;)")
_REFERENCE = re.compile(r"<ref\b[^<>]*(?:/>|>(?:[^<]|<(?!/?ref\b))*+</ref\s*>)", re.IGNORECASE)
# Extractors leave some references half removed. A stray tag must not swallow the paragraphs up to the next.
_REFERENCE_IN_A_LINE = re.compile(_REFERENCE.pattern.replace("[^<", r"[^\n\0<"), re.IGNORECASE)
_TAG = re.compile(r"""</?[A-Za-z]\w*(?:\s+[\w:-]+\s*=\s*(?:"[^"\n\0]*"|'[^'\n\0]*'|[^\s\0<>"']+))*\s*/?>""")
# Each wiki has its own names for the namespace of files, and its dump does not list the older ones.
_MEDIA = re.compile(
    r"[^:]+:.*\.(jpe?g|png|gif|svg|tiff?|webp|xcf|og[agv]|webm|mp3|wav|flac|midi?|pdf|djvu)", re.I
)
_OTHER_LANGUAGE = re.compile(r"([a-z]{2,3}(-[a-z]+)*|simple):.*")
_SWITCH_OR_STYLE = re.compile(r"__[A-Z_]+__|''+")


def without_html(text: str) -> str:
    """Entities become their characters. Tags go, and so does a reference within a line."""
    text = _ENTITY.sub(lambda found: html.unescape(f"&{found[1]}"), text)
    return _TAG.sub(" ", _REFERENCE_IN_A_LINE.sub("", text))


def without_wiki_markup(markup: str, namespaces: Collection[str]) -> str:
    """Without templates, references, and links to files, to other languages or into these namespaces."""
    import mwparserfromhell

    # Left to the parser, one unclosed '' would turn a whole table into text.
    code = mwparserfromhell.parse(_REFERENCE.sub("", markup), skip_style_tags=True)
    for link in code.filter_wikilinks():
        title = str(link.title).strip()
        is_outside = ":" in title and title.partition(":")[0].strip().lower() in namespaces
        if is_outside or _MEDIA.fullmatch(title) or (_OTHER_LANGUAGE.fullmatch(title) and not link.text):
            link.text = " "
    for tag in code.filter_tags(
        matches=lambda tag: str(tag.tag).lower() in ("td", "th", "br", "li", "p", "div")
    ):
        tag.contents.append(" ")
    return _TAG.sub(" ", _SWITCH_OR_STYLE.sub("", code.strip_code()))
