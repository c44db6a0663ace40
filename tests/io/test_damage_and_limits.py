"""Cut or damaged copies never give a traceback, and limits hold for compressed files too."""

import bz2
import csv
import errno
import gzip
import io
import lzma
import os
import re
import stat
import struct
import tarfile
import zipfile
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import jaxsem
from jaxsem.text import readers
from tests.text.test_readers import FORMS as CORPORA
from tests.vectors.test_word_vectors import FORMS as VECTORS

load = jaxsem.WordVectors.load


def read_ratings(path):
    vectors = jaxsem.WordVectors(list("abcd"), np.eye(4))
    return jaxsem.evaluate(vectors, {"f": [list("abcd")]}, similarity=path)


def zstd(content):
    with xopen(packed := io.BytesIO(), "wb", threads=0, format="zst") as file:
        file.write(content)
    return packed.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("data")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()[: 512 * (4 + len(content) // 512)]


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data", content)
    return packed.getvalue()


def npz():
    np.savez_compressed(packed := io.BytesIO(), words=np.array(["a", "b"]), vectors=np.eye(2))
    return packed.getvalue()


PACKINGS = {
    "plain": bytes,
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstd,
    "zip": zipped,
    "tar": tarred,
    "tar.gz": lambda content: gzip.compress(tarred(content)),
}
QUESTIONS = [
    b": f\nman woman king queen\nboy girl he she\n",
    b"a\tb/c\nd\te\n",
    b",type,a,b,c,d\n0,f,w,x,y,z\n",
]
READERS = {
    "vectors": (load, [*VECTORS.values(), npz()]),
    "questions": (jaxsem.read_questions, QUESTIONS),
    "ratings": (read_ratings, [b"word1,word2,score\na,b,1.5\nc,d,2\n"]),
    "corpus": (jaxsem.count, list(CORPORA.values())),
    "vocabulary": (lambda path: jaxsem.count(["a b"], vocab=path), [b"a 2\nb 1\n", b"word,n\na,2\nb,1\n"]),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", READERS)
@settings(max_examples=150)
@given(data=st.data())
def test_a_damaged_copy_gives_no_traceback(kind, data, tmp_path):
    def damaged(content):
        start = data.draw(st.integers(0, len(content)))
        stop = data.draw(st.sampled_from([start, start + 1, start + 7, len(content)]))
        return (
            content[:start]
            + data.draw(st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b" 9", b","]))
            + content[stop:]
        )

    read, samples = READERS[kind]
    steps = data.draw(st.permutations([damaged, data.draw(st.sampled_from(list(PACKINGS.values())))]))
    (tmp_path / "file").write_bytes(steps[1](steps[0](data.draw(st.sampled_from(samples)))))
    with suppress(jaxsem.JaxsemError):
        assert read(tmp_path / "file")


@pytest.mark.parametrize("packing", list(PACKINGS)[1:])
def test_a_packed_file_that_is_cut_short_is_refused(packing, tmp_path):
    whole = PACKINGS[packing](b"owls hunt mice\n" * 30)
    (tmp_path / "file").write_bytes(whole)
    assert jaxsem.count(tmp_path / "file").frequencies.tolist() == [30] * 3
    for length in (600, 1024, 1100) if packing == "tar" else (len(whole) // 2, len(whole) - 3):
        (tmp_path / "file").write_bytes(whole[:length])
        with pytest.raises(jaxsem.JaxsemError, match="damaged or cut short"):
            jaxsem.count(tmp_path / "file")


def test_the_frames_that_pzstd_adds_are_passed_over(tmp_path):
    frames = [zstd(b"owls hunt\n"), zstd(b"mice hide\n")]
    marked = [struct.pack("<3I", 0x184D2A50, 4, len(frame)) + frame for frame in frames]
    (tmp_path / "file").write_bytes(b"".join(marked))
    assert jaxsem.count(tmp_path / "file").words == ("hide", "hunt", "mice", "owls")


def test_deflate64_is_named_and_not_called_damage(tmp_path):
    with zipfile.ZipFile(tmp_path / "file", "w") as archive:
        archive.writestr("data", "owls hunt")
        archive.getinfo("data").compress_type = 9
    with pytest.raises(jaxsem.JaxsemError, match="file/data is .* compressed .* Deflate64. Unpack"):
        jaxsem.count(tmp_path / "file")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_in_a_tar_file_is_refused_unless_it_is_no_data(link, tmp_path):
    (tmp_path / "a").write_text("owls hunt")
    link(tmp_path / "a", tmp_path / "b")
    for name in ("b", ".hidden"):
        with tarfile.open(tmp_path / f"{name}.tar", "w") as archive:
            archive.add(tmp_path / "a", "a")
            archive.add(tmp_path / "b", name)
    assert jaxsem.count(tmp_path / ".hidden.tar").frequencies.tolist() == [1, 1]
    with pytest.raises(jaxsem.JaxsemError, match="b.tar/b is a link.* Unpack"):
        jaxsem.count(tmp_path / "b.tar")


def test_the_target_of_a_link_in_a_zip_file_is_not_counted_as_text(tmp_path):
    link = zipfile.ZipInfo("latest")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(tmp_path / "file", "w") as archive:
        archive.writestr(link, "some/other/text")
    with pytest.raises(jaxsem.JaxsemError, match="file/latest is a link"):
        jaxsem.count(tmp_path / "file")


def test_a_folder_that_windows_will_not_write_in_is_refused_at_once(tmp_path, monkeypatch):
    tries = []

    def denied(path, *_):
        tries.append(path)
        assert len(tries) < 10
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch, pytest.raises(jaxsem.JaxsemError, match="Cannot write .* denied"):
        patch.setattr(os, "open", denied)
        patch.setattr("tempfile._os", SimpleNamespace(**vars(os) | {"name": "nt"}))
        jaxsem.count(["owls hunt"], out=tmp_path / "counts.npz")
    jaxsem.count(["owls hunt"], out=tmp_path / "counts.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["counts.npz"]


RECORD = 1 << 12
LIMITS = {
    "1,048,576 characters without a space": (jaxsem.count, b"a" * (2**21 + 9)),
    "line 1 is past the limit of 4,096": (jaxsem.count, b'{"text": "' + b"a " * RECORD),
    "line 2 is past the limit of 4,096": (jaxsem.count, b"id,text\n1," + b"a " * RECORD),
    r"larger than field limit \(4096\)": (jaxsem.count, b'id,text\n1,"' + b"a\n" * RECORD),
    "page past the limit of 4,096": (jaxsem.count, b"<mediawiki><page><revision><text>" + b"a " * RECORD),
    "limit of 10,000 characters": (lambda path: jaxsem.count(["a b"], vocab=path), b"a" * 10_001),
    "limit of 100,000 characters": (jaxsem.read_questions, b"a " + b"b/" * 50_000),
    "limit of 5,000,000 questions": (jaxsem.read_questions, b"".join(b"a%d b\n" % n for n in range(2237))),
    "line 1 is past the limit of 100,000": (read_ratings, b"a b " + b"1" * 100_000),
    "limit of 4,194,304 characters": (load, b"a" + b" 1" * 2**21),
    "1 to 65,536 dimensions": (load, b"a" + b" 1" * 65_537),
    "line 1: vectors must have 1 to 65,536": (load, b"a" + b",1" * 10**6),
    "limit of 2,048 bytes": (load, "é".encode() * 1025 + b" 1 2"),
    "no word of up to 2048 bytes": (load, b"1 1\n" + b"a" * 2100 + b" \0\0\0\0"),
    "limit of 1,048,576 characters": (lambda path: jaxsem.sweep(path), b"#" * (2**20 + 1)),
}


@pytest.mark.parametrize("packing", ["plain", "zst", "tar.gz"])
@pytest.mark.parametrize("message", LIMITS)
def test_input_past_a_limit_is_refused(message, packing, tmp_path, monkeypatch, request):
    assert readers.MAX_RECORD == 2**26
    monkeypatch.setattr(readers, "MAX_RECORD", RECORD)
    request.addfinalizer(partial(csv.field_size_limit, csv.field_size_limit(RECORD)))
    read, content = LIMITS[message]
    (tmp_path / "file").write_bytes(PACKINGS[packing](content))
    with pytest.raises(jaxsem.JaxsemError, match=message):
        read(tmp_path / "file")


@pytest.mark.parametrize(
    "read, good, bad, size",
    [
        (load, "w{} 1.5 2.5\n", "short 1.5\n", lambda loaded: len(loaded.words)),
        (load, "w{} 1.5 2.5\n", "bad nan 1.5\n", lambda loaded: len(loaded.words)),
        (jaxsem.count, '{{"text": "a b"}}\n', '{"text": "cu\n', lambda loaded: loaded.frequencies[0]),
        (jaxsem.read_questions, "a b c d{}\n", "a b c\n", lambda loaded: len(loaded.families["file"])),
    ],
)
def test_a_few_bad_records_are_skipped_and_many_are_refused(read, good, bad, size, tmp_path):
    lines = [good.format(number) for number in range(300)]
    (tmp_path / "file").write_text("".join([*lines[:9], bad, *lines[9:], bad]))
    with pytest.warns(UserWarning, match=r"Skipped 2 \w+s\. The first: .*file, line 10") as caught:
        assert size(read(tmp_path / "file")) == 300 and len(caught) == 1
    (tmp_path / "file").write_text("".join([*lines[:9], bad, *lines[9:], *[bad] * 9]))
    with pytest.raises(jaxsem.JaxsemError, match=r"line 10.* Of 310 \w+s, 10 are bad"):
        read(tmp_path / "file")


@pytest.mark.parametrize("read", [load, jaxsem.count])
@pytest.mark.parametrize("written, declared", [("utf-8-sig", "UTF8"), ("utf-16", "utf-16-le")])
def test_an_encoding_is_refused_only_if_the_mark_gives_another(read, written, declared, tmp_path):
    (tmp_path / "file").write_text("café 0.5 1.5\nthé 1.5 2.5\n" if read == load else "café thé", written)
    assert read(tmp_path / "file", encoding=declared).words == ("café", "thé")
    with pytest.raises(jaxsem.JaxsemError, match="encoding has no effect"):
        read(tmp_path / "file", encoding="cp1252")


FLAWS = {
    "preambles": (jaxsem.count, 'An export\n<doc id="1">\na b\n</doc>\n'),
    "lines of JSON": (jaxsem.count, '{"text": "a b"}\n' * 100 + '{"text": "cu\n'),
    "lines of CSV": (jaxsem.count, "id,text\n" + "1,a b\n" * 100 + "1,a,b\n"),
    "titles of records": (jaxsem.count, 'An export\n{"text": "a b"}\n'),
    "titles of questions": (jaxsem.read_questions, "Some old questions\n: f\nman woman king queen\n"),
    "comments": (jaxsem.read_questions, "#boy girl he she\nman woman king queen\n"),
    "lines": (jaxsem.read_questions, "man woman king queen\n" * 100 + "boy girl he\n"),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_many_files_with_one_flaw_give_one_warning(flaw, tmp_path):
    read, content = FLAWS[flaw]
    with zipfile.ZipFile(source := tmp_path / "all.zip", "w") as archive:
        for number in range(12):
            archive.writestr(f"part{number:02}", content)
        archive.extractall(source := tmp_path / "all")
    with pytest.warns(UserWarning) as caught:
        read(source)
    (warning,) = caught
    assert re.match(rf"Skipped 12 {flaw.split()[0]} in 12 files\. The first: .*part00", str(warning.message))


def test_the_notes_in_many_archives_give_one_warning(tmp_path):
    for number in range(12):
        with zipfile.ZipFile(tmp_path / f"{number}.zip", "w") as archive:
            archive.writestr("README", "about")
            archive.writestr("text", "a b")
    with pytest.warns(UserWarning, match="Skipped 12 files. The first: .*0.zip/README") as caught:
        assert jaxsem.count(tmp_path).frequencies.tolist() == [12, 12] and len(caught) == 1
