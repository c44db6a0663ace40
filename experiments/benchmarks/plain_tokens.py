"""The corpus as tokens, found without jaxsem, for the peers and the direct count."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import regex


def documents(corpus: Path) -> Iterator[list[str]]:
    """Each article's lower-cased runs of letters."""
    for path in sorted(corpus.iterdir()):
        for article in re.findall(r"<doc[^\n]*\n(.*?)</doc>", path.read_text(encoding="utf-8"), re.DOTALL):
            composed = unicodedata.normalize("NFC", article)
            words = regex.findall(r"[\p{L}\p{M}]+", composed)
            yield [sys.intern(unicodedata.normalize("NFC", word.lower())) for word in words]
