"""The corpus as tokens, found without jaxsem, for the peers and the direct count."""

import html
import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import regex

TAG = regex.compile(r"""</?[A-Za-z]\w*(\s+[\w:-]+\s*=\s*("[^"\n]*"|'[^'\n]*'|[^\s<>"']+))*\s*/?>""")
RUN = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:[\u200c\u200d]+[\p{L}\p{M}\p{N}]+)*")
DIGIT = regex.compile(r"\p{N}")


def documents(corpus: Path) -> Iterator[list[str]]:
    """Each article's lower-cased words, without its HTML, invisible characters and words with a digit."""
    for path in sorted(corpus.iterdir()):
        for article in re.findall(r"<doc[^\n]*\n(.*?)</doc>", path.read_text(encoding="utf-8"), re.DOTALL):
            text = regex.sub(r"&(?:amp;)*(#?\w+;)", lambda match: html.unescape(f"&{match[1]}"), article)
            text = TAG.sub(" ", regex.sub(r"(?i)<ref\b[^<>\n]*(/>|>((?!<ref\b).)*?</ref\s*>)", "", text))
            text = regex.sub(
                r"(?<=[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\u200b", " ", text
            )
            text = regex.sub(r"(?V1)[\p{Default_Ignorable_Code_Point}--[\u200c\u200d]]", "", text)
            runs = RUN.findall(unicodedata.normalize("NFC", text))
            words = (run for run in runs if not DIGIT.search(run))
            yield [sys.intern(unicodedata.normalize("NFC", word.lower())) for word in words]
