"""Reports each question's rank, margin and winning word, in variables, `questions.csv` and a table.

The variables may have any axes beside `question`. A rank of NaN marks a trial that does not exist, and one of
inf a question with a word that the trial lacks.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..core.options import Record
from ..scoring.ranks import HostRanks
from ..scoring.word_questions import WordQuestions
from ..summaries.recorded import options_as
from .csv_files import as_cells, write_csv
from .tables import Parts, figure, label, table

QUESTIONS_FILE = "questions.csv"
SHOWN_FAILURES = 10
VARIABLES = ("answer_rank", "margin", "best_word")
COORDINATES = ("question_family", "word_a", "word_b", "word_c", "word_d")
# netCDF holds neither NUL nor a lone surrogate, and a carriage return would end a row of the CSV file.
UNSTORABLE = re.compile(r"[\0\r\ud800-\udfff]")


@dataclass(frozen=True)
class PerQuestionOptions:
    per_question: bool | None = False


def is_per_question(study: xr.Dataset) -> bool:
    """Return whether a study records the option `per_question` as true."""
    return bool(options_as(PerQuestionOptions, study).per_question)


def _escaped(text: str) -> str:
    """Return the text with any character that cannot be saved written out, as in a\\x00b."""
    return UNSTORABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def rank_variables(ranks: HostRanks, words: Sequence[str], numbers: np.ndarray) -> xr.Dataset:
    """Return the three variables over `dim` and `question`, for the questions with these numbers."""
    # The index −1, which stands for no word, takes the empty text at the end.
    best_words = np.array([*map(_escaped, words), ""], object)[ranks.best]
    fields = zip(VARIABLES, (ranks.rank, ranks.margin, best_words), strict=True)
    return xr.Dataset({name: (("dim", "question"), values) for name, values in fields}, {"question": numbers})


def question_coordinates(worded: WordQuestions, numbers: np.ndarray) -> xr.Coordinates:
    """Return the axis `question` with these numbers, and the family and the four words of each."""
    every = [
        [_escaped(text) for text in (family, a, b, c, "/".join(answers))]
        for family, questions in worded.families.items()
        for a, b, c, answers in questions
    ]
    columns = zip(COORDINATES, np.array(every, object)[numbers].T, strict=True)
    return xr.Coordinates({"question": numbers, **{name: ("question", texts) for name, texts in columns}})


def _arranged(result: xr.Dataset) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Return a row for each place on the other axes, and the three variables by place and question."""
    axes = [axis for axis in result["answer_rank"].dims if axis != "question"]
    places = pd.DataFrame(list(itertools.product(*(result[axis].values for axis in axes))), columns=axes)
    shape = len(places), result.sizes["question"]
    return places, [result[name].transpose(*axes, "question").values.reshape(shape) for name in VARIABLES]


def _questions(result: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame({name: result[name].values for name in ("question", *COORDINATES)})


def save_questions(result: xr.Dataset, path: Path) -> None:
    """Write `questions.csv`, with a row for each question at each place on the other axes."""
    places, variables = _arranged(result)
    places = as_cells(places, places.columns)
    questions = as_cells(_questions(result))

    # There can be millions of rows, so they are made for one place at a time.
    def rows_at(place: int) -> pd.DataFrame:
        where = places.iloc[np.full(len(questions), place)].reset_index(drop=True)
        outcomes = pd.DataFrame(
            {name: array[place] for name, array in zip(VARIABLES, variables, strict=True)}
        )
        return pd.concat([where, questions, as_cells(outcomes)], axis=1).dropna(subset="answer_rank")

    write_csv(map(rows_at, range(len(places))), path)


def question_records(result: xr.Dataset) -> list[Record]:
    """Return the rows of `questions.csv` for JSON, from a result whose only axis is `question`."""
    names = ("question", *COORDINATES, *VARIABLES)
    asked = result.dropna("question", subset=["answer_rank"])
    rows = zip(*(asked[name].values.tolist() for name in names), strict=True)
    records: list[Record] = []
    for *question, rank, margin, best_word in rows:
        # JSON has no infinity and no NaN.
        numbers = int(rank) if math.isfinite(rank) else None, margin if math.isfinite(margin) else None
        records.append(dict(zip(names, (*question, *numbers, best_word), strict=True)))
    return records


def worst_failures(result: xr.Dataset) -> Parts:
    """Yield the table of the questions whose answers rank lowest at the last K, if the result has ranks.

    With further axes, a question is shown once, at the place where it does worst. Questions that no vectors
    could answer would fill the table, so they are only counted.
    """
    if "answer_rank" not in result or "question" not in result.dims:
        return
    last = result.isel(dim=-1, missing_dims="ignore")
    at_dim = f" at K = {int(last['dim'])}" if "dim" in last.coords else ""
    places, (ranks, margins, best_words) = _arranged(last)
    is_ruled_out = np.isneginf(margins)
    is_failure = np.isfinite(ranks) & (ranks > 1) & ~is_ruled_out
    questions = _questions(last)

    def row(place: int, question: int) -> list[str]:
        family, a, b, c, d = questions.iloc[question][list(COORDINATES)]
        where = [label(places[axis].iloc[place]) for axis in places]
        numbers = [f"{ranks[place, question]:,.0f}", figure(margins[place, question], ".3g")]
        return [family, f"{a} : {b} :: {c} : {d}", best_words[place, question], *where, *numbers]

    worst = itertools.islice(_worst_first(ranks, margins, is_failure), SHOWN_FAILURES)
    if rows := list(itertools.starmap(row, worst)):
        yield f"The questions that fail worst{at_dim}"
        yield table(["family", "question", "winning word", *places.columns, "rank", "margin"], rows, 3)
    else:
        yield f"No word beats an answer that is a candidate{at_dim}."
    unlisted = {
        "whose answer is ruled out as one of their own words": is_ruled_out,
        "with a word that is missing": np.isposinf(ranks),
    }
    for reason, applies in unlisted.items():
        if count := applies.any(0).sum():
            yield f"Questions {reason}, which fail too: {count:,}"


def _worst_first(ranks: np.ndarray, margins: np.ndarray, is_failure: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the place and the index of each failing question once, by falling rank and then margin."""
    places, questions = np.nonzero(is_failure)
    order = np.lexsort((margins[is_failure], -ranks[is_failure]))
    _, firsts = np.unique(questions[order], return_index=True)
    for index in order[np.sort(firsts)]:
        yield places[index], questions[index]
