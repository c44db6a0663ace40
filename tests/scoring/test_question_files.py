import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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


@pytest.mark.filterwarnings("ignore:.*for a title")
@pytest.mark.parametrize(
    "content, question",
    [
        ("new york\tusa\tlima\tperu\n", ("new york", "usa", "lima", ("peru",))),
        ('"new york, ny",usa,lima,peru\n', ("new york, ny", "usa", "lima", ("peru",))),
        ("ten 10 thousand 1,000\n", ("ten", "10", "thousand", ("1,000",))),
        ("a1 b1 c1 d1/e1\n" * 2 + "a1 b1\tc1 d1/e1\n", ("a1", "b1", "c1", ("d1", "e1"))),
        ("man\twoman\tking\tqueen / empress\n", ("man", "woman", "king", ("queen", "empress"))),
        ("/c/a /c/b /c/c /c/d\n", ("/c/a", "/c/b", "/c/c", ("/c/d",))),
        ("a,b,c,d\nman,woman,king,queen\n", ("man", "woman", "king", ("queen",))),
        (
            "target ,word3 ,word2 ,word1 ,note\nqueen,king,woman,man,ok\n",
            ("man", "woman", "king", ("queen",)),
        ),
        ("a b c d\n", ("a", "b", "c", ("d",))),
        (
            "word_one;word_two;word_three;word_four;category\nman;woman;king;queen;q\n",
            ("man", "woman", "king", ("queen",)),
        ),
        ("# four words in all\n7\tman\twoman\tking\tqueen\n", ("man", "woman", "king", ("queen",))),
    ],
)
def test_words_can_hold_what_does_not_separate_them(content, question, tmp_path):
    (tmp_path / "q").write_text(content)
    assert set(jaxsem.read_questions(tmp_path / "q").families["q"]) == {question}


def test_a_question_that_is_commented_out_is_reported(tmp_path):
    (tmp_path / "q").write_text("#man woman king queen\nboy girl he she\n")
    with pytest.warns(UserWarning, match="line 1: took '#man woman king queen' for a comment"):
        assert len(jaxsem.read_questions(tmp_path / "q").families["q"]) == 1


def test_an_answer_with_a_slash_is_one_word_if_the_vocabulary_has_it():
    worded, words = (
        jaxsem.read_questions({"f": [("mile", "mph", "kilometre", "km/h")]}),
        ["mile", "mph", "kilometre", "km"],
    )
    assert worded.encode([*words, "km/h"]).answers.tolist() == [[4]] and worded.encode(
        words
    ).answers.tolist() == [[3]]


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
        ("tiger cat 7.35\nbook paper 7.46\n", "--similarity"),
        ("royal man woman king queen\nroyal boy girl he she\n", "needs a header"),
    ],
    ids=["short", "empty", "rated", "a further column"],
)
def test_bad_files(content, message, tmp_path):
    (tmp_path / "q").write_text(content)
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.read_questions(tmp_path / "q")


@pytest.mark.filterwarnings("ignore:.*for a title")
@given(
    order=st.permutations(["word1", "word2", "word3", "word4", "category", "id"]),
    separator=st.sampled_from("\t,;|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Some questions\n\n"]),
    quote=st.sampled_from(["", '"']),
)
def test_a_table_reads_alike_in_any_order_of_its_columns(order, separator, encoding, title, quote, tmp_path):
    names = ["id", "category", "word1", "word2", "word3", "word4"]
    rows = [names, ["1", "f", "new york", "usa", "lima", "peru"], ["2", "g", "he", "she", "boy", "girl/lass"]]
    lines = [separator.join(quote + row[names.index(name)] + quote for name in order) for row in rows]
    (tmp_path / "q").write_text(title + "\n".join([*lines, separator * 5]), encoding, newline="\r\n")
    assert jaxsem.read_questions(tmp_path / "q").families == {
        "f": [("new york", "usa", "lima", ("peru",))],
        "g": [("he", "she", "boy", ("girl", "lass"))],
    }


@pytest.mark.parametrize("separator", "\t,;")
def test_two_phrases_are_a_pair_and_one_table_in_two_formats_counts_once(separator, tmp_path):
    for name in ("towns.txt", "towns.csv"):
        (tmp_path / name).write_text(f"cape town{separator}south africa\nsan jose{separator}costa rica\n")
    first, second = jaxsem.read_questions(tmp_path).families["towns"]
    assert first == ("cape town", "south africa", "san jose", ("costa rica",)) and second[0] == "san jose"
