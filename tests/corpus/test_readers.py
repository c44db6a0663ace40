import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest
from gensim.test.utils import datapath

import jaxsem
from jaxsem.corpus import readers
from tests import reference

DOCUMENTS = ["the king rules the café", "мир the queen rules"]
PLAIN = "\n".join(DOCUMENTS) + "\n"
EXTRACTED = "".join(
    f'<doc id="1" title="A > b">\n{text.replace(" ", chr(10), 1)}\n</doc>\n' for text in DOCUMENTS
)
JSON_LINES = "".join(json.dumps({"id": "x", "text": text}) + "\n" for text in DOCUMENTS)
DUMP = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">
<page><title>The king</title><ns>0</ns><revision><text>old words</text></revision>
<revision><text>'''rules''' {{box|x}} [[Article|the]]
café&lt;ref&gt;a book&lt;/ref&gt; [[File:a.png|a cat]]</text>
</revision></page>
<page><title>Talk:King</title><ns>1</ns><revision><text>chatter</text></revision></page>
<page><title>Rex</title><ns>0</ns><redirect title="King"/><revision><text>#REDIRECT</text></revision></page>
<page><title>Мир</title><ns>0</ns><revision><text>the queen rules [[Category:Royals]]</text></revision></page>
</mediawiki>"""


def zipped():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in zip(("a", "b/c", "__MACOSX/._a"), [*DOCUMENTS, "junk junk"], strict=True):
            archive.writestr(name, text)
    return packed.getvalue()


def parquet():
    packed = io.BytesIO()
    pl.DataFrame({"id": [1, 2, 3], "text": [DOCUMENTS[0], None, DOCUMENTS[1]]}).write_parquet(packed)
    return packed.getvalue()


FORMS = {
    "plain": PLAIN.encode(),
    "crlf and bom": PLAIN.upper().replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "cr": PLAIN.replace("\n", "\r").encode(),
    "utf-16": PLAIN.encode("utf-16"),
    "utf-16 without bom": PLAIN.encode("utf-16-le"),
    "gz": gzip.compress(PLAIN.encode()),
    "bz2": bz2.compress(EXTRACTED.encode()),
    "xz": lzma.compress(JSON_LINES.encode()),
    "zip": zipped(),
    "wikiextractor with a title": f"An export\n{EXTRACTED}".encode(),
    "jsonl in other case": JSON_LINES.replace('"text"', '"Text"').replace("\n", "\r\n\n").encode("utf-8-sig"),
    "parquet": parquet(),
    "mediawiki": bz2.compress(DUMP.encode()),
}


def assert_right(counts, documents=DOCUMENTS):
    assert set(counts.words) == set(PLAIN.split())
    assert np.array_equal(
        counts.matrix.toarray(), reference.count(map(str.split, documents), counts.words, 5)
    )


@pytest.mark.parametrize("block", [3, 1 << 20])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_counts(form, block, tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "READ_CHARACTERS", block)
    (tmp_path / "corpus").write_bytes(FORMS[form])
    assert_right(jaxsem.count(tmp_path / "corpus"))


def test_folders_patterns_stdin_and_whole_files(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    for name, text in zip(("a.txt", "inner/b.txt", ".hidden"), [*DOCUMENTS, "junk junk"], strict=True):
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert_right(jaxsem.count(tmp_path))
    assert_right(jaxsem.count(f"{tmp_path}/**/*.txt"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FORMS["gz"])))
    assert_right(jaxsem.count("-", document="file"), [PLAIN])


def test_a_real_dump_in_utf_16():
    words = jaxsem.count(datapath("bgwiki-latest-pages-articles-shortened.xml.bz2"), vocab=30).words
    assert {"на", "календар"} < set(words) and not {"ref", "px", "категория"} & set(words)


def test_undecodable_bytes_name_the_file_and_the_remedy(tmp_path):
    (tmp_path / "old.txt").write_bytes("le café noir".encode("cp1252"))
    with pytest.raises(jaxsem.JaxsemError, match=r"old\.txt.*--encoding"):
        jaxsem.count(tmp_path / "old.txt")
    assert "café" in jaxsem.count(tmp_path / "old.txt", encoding="cp1252").words


BAD = {
    "cut short": FORMS["gz"][:-9],
    "binary file": bytes(range(256)) * 4,
    "no field 'text'": b'{"body": "a b"}\n',
    "line 3 is not JSON": JSON_LINES.encode() + b'{"text": "cut',
    "JSON array": b'[{"text": "a b"}]',
    "well-formed": DUMP.encode()[:200],
    "whole Parquet": FORMS["parquet"][:-20],
}


@pytest.mark.parametrize("message", BAD)
def test_bad_files(message, tmp_path):
    (tmp_path / "corpus").write_bytes(BAD[message])
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.count(tmp_path / "corpus")
