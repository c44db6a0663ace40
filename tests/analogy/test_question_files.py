import gzip
import zipfile

import numpy as np
import pytest

import jaxsem

CLEAN = ": capitals\nAthens Greece Oslo Norway\nOslo Norway Rome Italy\n: family\nboy girl king queen\n"
EXPECTED = {
    "capitals": [("Athens", "Greece", "Oslo", ("Norway",)), ("Oslo", "Norway", "Rome", ("Italy",))],
    "family": [("boy", "girl", "king", ("queen",))],
}
FORMS = {
    "clean": CLEAN.encode(),
    "crlf and bom": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "tabs and blank lines": CLEAN.replace(" ", "\t").replace("\n", "\n\n").encode(),
    "commas": CLEAN.replace(" ", ",").replace(":,", ": ").encode(),
    "semicolons": CLEAN.replace(" ", "; ").replace(":;", ":").encode(),
    "title": f"My four analogy questions\n\n{CLEAN}".encode(),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.filterwarnings("ignore:.*for a title")
@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_of_a_file(form, tmp_path):
    (tmp_path / "q").write_bytes(FORMS[form])
    assert jaxsem.read_questions(tmp_path / "q").families == EXPECTED


def test_bats_pairs_expand_and_keep_alternatives(tmp_path):
    with zipfile.ZipFile(tmp_path / "bats.zip", "w") as archive:
        archive.writestr("BATS/metadata.json", "{}")
        archive.writestr("BATS/1/E07 [animal - sound].txt", "cat\tmeow/purr\ndog\tbark\ncow\tmoo\n")
    (questions,) = jaxsem.read_questions(tmp_path / "bats.zip").families.values()
    assert len(questions) == 6
    assert {("cat", "meow", "dog", ("bark",)), ("dog", "bark", "cat", ("meow", "purr"))} < set(questions)


def test_a_title_of_two_words_is_no_bats_pair(tmp_path):
    (tmp_path / "sounds.txt").write_text("Animal sounds\n\t\ncat\tmeow\ndog\tbark\n")
    with pytest.warns(UserWarning, match="took 'Animal sounds' for a title"):
        assert len(jaxsem.read_questions(tmp_path / "sounds.txt").families["sounds"]) == 2


def test_case_is_folded_the_first_variant_wins_and_unknown_words_stay_in_the_total():
    worded = jaxsem.read_questions(
        {"f": [("Man", "King", "woman", "QUEEN"), ("man", "king", "boy", "prince")]}
    )
    asked = worded.encode(["man", "king", "KING", "woman", "Queen", "queen"])
    assert asked.prompts.tolist() == [[0, 1, 3]] and asked.answers.tolist() == [[4, 5]]
    assert np.array_equal(asked.excluded, [[2]]) and asked.total.tolist() == [2]
    with pytest.raises(jaxsem.JaxsemError, match="None of the 2 questions"):
        worded.encode(["man", "king", "woman", "queen"], fold_case=False)


@pytest.mark.parametrize(
    "content, message",
    [
        (CLEAN + "boy girl king\n", "line 6: expected 4 words"),
        ("", "no questions"),
        ("a" * 20_000, "limit of 10,000"),
        ("".join(f"a{n} b{n}\n" for n in range(3000)), "limit of 5,000,000"),
    ],
    ids=["short", "empty", "long line", "too many"],
)
def test_bad_files(content, message, tmp_path):
    (tmp_path / "q").write_text(content)
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.read_questions(tmp_path / "q")
