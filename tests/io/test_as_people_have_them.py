"""Small files with the traits of published ones, through the command line."""

import io
import json
import shlex
import tarfile
from pathlib import Path

import numpy as np
import pytest
from xopen import xopen

import jaxsem

INPUTS = Path(__file__).parent.parent / "fixtures" / "inputs"
pytestmark = pytest.mark.filterwarnings("always")


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """In the folder of a case. `out` is where counts go."""

    def run(case, line):
        monkeypatch.chdir(INPUTS / case)
        return cli(line + f" --out {shlex.quote(str(tmp_path / 'c.npz'))}" * line.startswith("count"))

    return run


def said(done):
    return " ".join(line for line in done.err.splitlines() if line.startswith(("Warning", "Error")))


@pytest.mark.parametrize(
    "case, arguments, tokens, warning",
    [
        ("c-entities", "wiki_00", "owls hawks hunt", None),
        ("c-mediawiki", "dump.xml", "owl owls hunt mice voles", None),
        ("c-zwnj", "c.txt", "من کتاب\u200cها را می\u200cخوانم", None),
        ("c-turkish", "c.txt --casing turkish", "iyi iyi ışık ışık", None),
        ("c-csv", "c.csv --text-field text", "owls hunt mice mice fear owls", None),
        (
            "c-late-doc",
            "c.txt",
            "owls hunt mice at night hawks hunt by day doc is a tag that some corpora use mice hide",
            None,
        ),
        ("c-hub-folder", ".", "owls hunt mice hawks hunt voles", "Skipped 2 files. The first: README.md"),
        ("c-vocab-comma", "c.txt --vocab vocab.txt --tokenizer whitespace", "pay 1,000 coin", None),
        ("c-vocab-count-first", "c.txt --vocab vocab.txt", "owls mice", None),
    ],
)
def test_a_corpus_gives_its_tokens(case, arguments, tokens, warning, run, tmp_path):
    done = run(case, f"count {arguments}")
    assert done.code == 0 and (warning in said(done) if warning else not said(done))
    counts = jaxsem.Counts.load(tmp_path / "c.npz")
    assert dict(zip(counts.words, counts.frequencies, strict=True)) == {
        word: tokens.split().count(word) for word in tokens.split()
    }


def test_paragraphs_keep_the_pairs_across_line_ends():
    assert jaxsem.count(INPUTS / "c-wrapped" / "c.txt", document="paragraph").matrix.sum() == 32


def test_a_linked_folder_is_counted_once(tmp_path):
    for folder, text in (("corpus", "owls hunt"), ("corpus/inner", "hawks soar"), ("elsewhere", "mice hide")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "part").write_text(text)
    for link, target in {
        "away": "elsewhere",
        "again": "elsewhere",
        "near": "corpus/inner",
        "loop": "corpus",
    }.items():
        (tmp_path / "corpus" / link).symlink_to(tmp_path / target)
    assert jaxsem.count(tmp_path / "corpus").frequencies.tolist() == [1] * 6


@pytest.mark.parametrize("name", ["c.jsonl.zst", "c.tar.gz"])
def test_zstd_and_tar_are_read_and_nothing_is_extracted(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = b'{"text": "owls hunt mice"}\n'
    with xopen(name, "wb", threads=0) as file:
        if "tar" not in name:
            file.write(content)
        else:
            with tarfile.open(fileobj=file, mode="w|") as archive:
                member = tarfile.TarInfo("../outside.jsonl")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    assert jaxsem.count(name).words == ("hunt", "mice", "owls")
    assert [path.name for path in tmp_path.iterdir()] == [name] and not Path("../outside.jsonl").exists()


@pytest.mark.parametrize(
    "case, vectors, questions, families, warning",
    [
        (
            "v-duplicate",
            "v.txt",
            "q.txt",
            {"royal": (1, 1, 1)},
            "line 7: the word '\ufffd\ufffd' comes again",
        ),
        ("v-blank-word", "v.txt", "q.txt", {"royal": (1, 1, 1)}, "line 6: the word '' is blank"),
        (
            "v-bin-cut-utf8",
            "v.bin",
            "q.txt",
            {"adel": (1, 1, 1), "andere": (0, 1, 1)},
            "1 record. v.bin, record 7",
        ),
        ("v-decimal-comma-header", "v.txt", "q.txt", {"royal": (1, 1, 1)}, None),
        ("v-pandas-word", "v.csv", "q.txt", {"royal": (1, 1, 1)}, None),
        ("v-zip-readme", "v.zip", "q.txt", {"royal": (1, 1, 1)}, None),
        ("v-outlier-row", "v.txt", "q.txt", {"royal": (1, 1, 1)}, None),
        ("q-slash-word", "v.txt", "q.txt", {"capitals": (1, 1, 1)}, None),
        ("q-phrase-pair", "v.txt", "pairs.txt", {"pairs": (3, 6, 12)}, None),
        ("q-csv-header", "v.txt", "q.csv", {"q": (2, 2, 2)}, None),
        ("q-labelled-csv", "v.txt", "q.csv", {"royal": (2, 2, 2)}, None),
        ("q-hashtag", "v.txt", "q.txt", {"tags": (2, 2, 2)}, None),
        ("q-same-name", "v.txt", "set", {"de/family": (0, 0, 2), "en/family": (2, 2, 2)}, None),
        ("q-bats-stray", "v.txt", "set", {"P01 [male - female]": (2, 2, 2)}, "notes.json"),
        ("q-long-line", "v.txt", "pairs.txt", {"pairs": (2, 2, 2)}, None),
    ],
)
def test_vectors_and_questions_give_their_scores(case, vectors, questions, families, warning, run):
    done = run(case, f"evaluate {vectors} --questions {questions} --json")
    assert done.code == 0 and (warning in said(done) if warning else not said(done))
    by_family = json.loads(done.out)["families"]
    assert {
        name: (family["correct"], family["answered"], family["total"]) for name, family in by_family.items()
    } == families


@pytest.mark.parametrize("file", ["v-decimal-comma-header/v.txt", "v-pandas-word/v.csv"])
def test_seven_words_of_four_dimensions(file):
    vectors = jaxsem.WordVectors.load(INPUTS / file).embedding.vectors
    assert vectors.shape == (7, 4) and vectors[-1].tolist() == pytest.approx([-0.2, -0.3, -0.9, 0.4])


@pytest.mark.parametrize(
    "case, line, cause",
    [
        ("c-conllu", "count c.conllu", "as in CoNLL. Extract its plain text"),
        ("c-chinese", "count c.txt", "would count as one. Segment it first"),
        ("c-docx", "count essay.docx", "office document or an e-book. Save it as plain text"),
        (
            "v-bin-space-in-word",
            "evaluate v.bin --questions q.txt",
            "record 4: the word that starts with 'vitamin'",
        ),
        ("v-projector", "evaluate vectors.tsv --questions q.txt", "no column of words"),
        ("v-glove-bin", "evaluate vectors.bin --questions q.txt", "GloVe's .bin, it has no words"),
        ("v-numberbatch", "evaluate v.txt --questions q.txt", "starts with '/c/en/man', '/c/en/woman'"),
        (
            "q-msr",
            "evaluate v.txt --questions set",
            "has 3 words to a line. Its columns are 1 ('cold'), 2 ('colder'), 3 ('warm'). A line holds",
        ),
        ("q-scored-pairs", "evaluate v.txt --questions ratings.txt", "holds ratings"),
    ],
)
def test_a_refusal_says_what_the_file_is(case, line, cause, run):
    done = run(case, line)
    assert done.code == 2 and cause in said(done)


def test_turkish_casing_goes_from_the_counts_to_the_questions():
    corpus, questions = ["Işık ılık İyi iri"], {"f": [("IŞIK", "ILIK", "İYİ", "İRİ")]}
    counts = jaxsem.count(corpus, casing="turkish", vocab=questions["f"][0])
    assert jaxsem.analyze(counts, questions, dims=1, progress=False)["answered"] == 1
    checks = jaxsem.cspmi(counts, questions, dim=1, words=questions["f"][0], progress=False)["four_words"]
    assert checks.sel(check="cspmi_ab") == pytest.approx(np.log(4 / 3 / 12))  # PMI + log P, among 12 cells
    vectors = jaxsem.WordVectors(counts.words, np.eye(4))
    assert jaxsem.evaluate(vectors, questions, casing="turkish")["answered"] == 1
    with pytest.raises(jaxsem.JaxsemError, match="None of the 1"):
        jaxsem.evaluate(vectors, questions)
    with pytest.raises(jaxsem.JaxsemError, match="casing turkish and default"):
        counts + jaxsem.count(corpus, vocab=counts.words)
