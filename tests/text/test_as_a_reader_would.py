"""Text is cut into the words and documents that a reader sees in it."""

import textwrap
from pathlib import Path

import numpy as np
import pytest
from gensim.test.utils import datapath
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsem

TEXT = "The 21st B2B fair sold CO₂, 4x4s and ٣rd-rate Win95 in 1999"
ARTICLES = Path(datapath("lee_background.cor")).read_text().splitlines()[:12]


def assert_same(first, second):
    assert first.words == second.words and (first.matrix != second.matrix).nnz == 0


def test_a_run_with_a_digit_is_dropped_or_kept_whole():
    letters = ["the", "fair", "sold", "and", "rate", "in"]
    assert_same(jaxsem.count([TEXT], window=1), jaxsem.count([letters], window=1))
    words = "the 21st b2b fair sold co₂ 4x4s and ٣rd rate win95 in 1999"
    assert_same(jaxsem.count([TEXT], tokenizer="words"), jaxsem.count([words.split()]))
    assert jaxsem.count([TEXT], tokenizer="words", vocab=["B2B", "Fair"]).frequencies.tolist() == [1, 1]


@pytest.mark.parametrize(
    "word, tokenizer, remedy",
    [
        ("b2b", "letters", "Give --tokenizer words"),
        ("1999", "letters", "Give --tokenizer words"),
        ("don't", "words", "Give --tokenizer whitespace"),
        ("new york", "whitespace", "Remove"),
    ],
)
def test_a_word_that_the_tokenizer_never_makes_is_refused(word, tokenizer, remedy):
    with pytest.raises(jaxsem.JaxsemError, match=f"never makes 1 .*{word}.*{remedy}"):
        jaxsem.count([TEXT], vocab=["fair", word], tokenizer=tokenizer)


@settings(max_examples=15)
@given(
    width=st.integers(40, 120),
    ending=st.sampled_from(["\n", "\r\n", " \n"]),
    indent=st.sampled_from(["", "    "]),
)
def test_a_wrapped_book_gives_the_counts_of_its_paragraphs(width, ending, indent, tmp_path):
    paragraphs = ["A TITLE", *ARTICLES]
    book = "\n\n".join(textwrap.fill(paragraph, width, initial_indent=indent) for paragraph in paragraphs)
    (tmp_path / "book").write_bytes(book.replace("\n", ending).encode())
    assert_same(jaxsem.count(tmp_path / "book"), jaxsem.count(paragraphs))


def test_the_command_says_that_it_took_paragraphs_and_an_option_takes_lines(cli):
    book = "\n\n".join(textwrap.fill(article) for article in ARTICLES)
    Path("book").write_text(book)
    assert "paragraphs were taken" in " ".join(cli("count book").out.split())
    assert "paragraphs" not in cli("count book --document line --force").out
    assert_same(jaxsem.Counts.load("counts.npz"), jaxsem.count(book.splitlines()))


TOKENS = np.array(" ".join(ARTICLES).split()[:1200])
LINES = {
    "sentences": "\n\n".join(article.replace(". ", ".\n") for article in ARTICLES),
    "short sentences": "\n\n".join(
        article.replace(". ", "\n").replace(" the ", "\n") for article in ARTICLES
    ),
    "ten words": "\n\n".join("\n".join(map(" ".join, group)) for group in TOKENS.reshape(-1, 6, 10)),
    "pairs": "\n\n".join(["abc def\nghi jkl\nabc jkl"] * 9),
    "sentences without blank lines": " ".join(ARTICLES).replace(". ", ".\n"),
    "ten words without blank lines": "\n".join(map(" ".join, TOKENS.reshape(-1, 10))),
    "pairs of long names": "kabudomirafokab kabudomirafokav\n" * 20,
    "sentences of one length": "The king rules the whole land.\nA queen has a very old castle.\n" * 9,
    "cells": "abc,def\nghi,jkl\n" * 9,
}


@pytest.mark.parametrize("kind", LINES)
def test_other_lines_stay_documents(kind, tmp_path):
    (tmp_path / "text").write_text(LINES[kind])
    assert_same(jaxsem.count(tmp_path / "text"), jaxsem.count(LINES[kind].splitlines()))


def assert_refused_until_the_unit_is_given(path, documents):
    with pytest.raises(jaxsem.JaxsemError, match="--document paragraph"):
        jaxsem.count(path)
    assert_same(jaxsem.count(path, document="paragraph"), jaxsem.count(documents))


@settings(max_examples=15)
@given(width=st.integers(25, 200), ending=st.sampled_from(["\n", "\r\n"]))
def test_wrapped_text_without_blank_lines_is_never_counted_by_line(width, ending, tmp_path):
    lines = [line for article in ARTICLES for line in textwrap.wrap(article, width)]
    (tmp_path / "book").write_bytes(ending.join(lines).encode())
    assert_refused_until_the_unit_is_given(tmp_path / "book", [" ".join(ARTICLES)])


def test_text_that_is_wrapped_very_wide_is_never_counted_by_line(tmp_path):
    (tmp_path / "book").write_text("\n\n".join(textwrap.fill(article, 160) for article in ARTICLES))
    assert_refused_until_the_unit_is_given(tmp_path / "book", ARTICLES)


@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_one_token_a_line_is_never_counted_by_line(between, tmp_path):
    (tmp_path / "tokens").write_text(between.join("\n".join(article.split()) for article in ARTICLES))
    documents = [" ".join(ARTICLES)] if between == "\n" else ARTICLES
    assert_refused_until_the_unit_is_given(tmp_path / "tokens", documents)


def test_a_list_of_tokens_is_not_taken_for_documents():
    with pytest.raises(jaxsem.JaxsemError, match=r"single tokens.*\[tokens\]"):
        jaxsem.count(TOKENS.tolist())


def test_the_summary_names_the_unit(cli):
    Path("a").write_text("a b\nc d")
    Path("b").write_text('{"text": "a b"}')
    for line, unit in (("a", "line"), ("a b", "line or record"), ("a --document file", "file")):
        assert f"Each {unit} is a document" in " ".join(cli(f"count {line} --force").out.split())


def test_wrapped_text_that_is_double_spaced_is_never_counted_by_line(tmp_path):
    (tmp_path / "book").write_text("\n\n".join(textwrap.wrap(" ".join(ARTICLES))))
    with pytest.raises(jaxsem.JaxsemError, match="wrapped at 70 .*--document file"):
        jaxsem.count(tmp_path / "book")
