"""Tables of concepts as people publish them give what the plain table of the same places gives."""

from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import jaxsem

WORDS = ["Lima", "Oslo", "Cairo", "Perth", "Dakar", "Cape_Town"]
VECTORS = jaxsem.WordVectors(WORDS, np.random.default_rng(0).normal(size=(6, 8)))
PLACES = [(-12.05, -77.0), (59.9, 10.75), (30.0, 31.2), (-32.0, 115.9), (14.7, -17.4), (-33.9, 18.4)]
DATES = [
    date(1492, 10, 12),
    date(1658, 2, 1),
    date(1759, 9, 2),
    date(1861, 4, 22),
    date(1962, 7, 3),
    date(2001, 8, 27),
]
SIZES = [57.9, 108.25, 228, 778.5, 1432, 2867000]
PARENTS = ["", "Lima", "Lima", "Oslo", "Oslo", "Perth"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(layout, values, words=WORDS):
    """Fill the layout with each word, its value and its number."""
    numbered = enumerate(zip(words, values, strict=True), 1)
    return "".join(layout.format(word=word, at=at, n=n) + "\n" for n, (word, at) in numbered)


def lettered(layout):
    def written(value, letters):
        degrees, minutes = divmod(round(abs(value) * 60), 60)
        return layout.format(size=abs(value), degrees=degrees, minutes=minutes, letter=letters[value < 0])

    return [(written(north, "NS"), written(east, "EW")) for north, east in PLACES]


PAIR = "{word},{at[0]},{at[1]}"
GLOBE = "word,latitude,longitude\n" + rows(PAIR, PLACES)
DAYS = "word,position\n" + rows("{word},{at}", [day.toordinal() for day in DATES])
LINE = "word,position\n" + rows("{word},{at}", SIZES)
TREE = "word,parent\n" + rows("{word},{at}", PARENTS)


def measure(table, vectors=VECTORS):
    Path("own.csv").write_text(table, "utf-8")
    return jaxsem.geometry(vectors, concept="own.csv", shuffles=100, progress=False).squeeze()


measure_plain = cache(measure)


def assert_same(table, plain):
    measured = ["words", "overlap", "correlation", "reach", "distance", "likeness"]
    xr.testing.assert_allclose(measure(table)[measured], measure_plain(plain)[measured], atol=1e-5)


@pytest.mark.parametrize(
    "table",
    [
        "name,lat,lon\n" + rows(PAIR, PLACES),
        "Country,City,Lng,Latitude (°N),year\n" + rows("x,{word},{at[1]},{at[0]},199{n}", PLACES),
        "code\tdecimalLatitude\tdecimalLongitude\tplace_name\n"
        + rows("c{n}\t{at[0]}\t{at[1]}\t{word}", PLACES),
        '"","lat","long"\n' + rows(PAIR, PLACES),
        *(
            "word,latitude,longitude\n" + rows(PAIR, lettered(layout))
            for layout in (
                "{size}{letter}",
                "{size}° {letter}",
                "{letter} {size}",
                "{degrees}°{minutes}′0″{letter}",
            )
        ),
        "city;lat;lon\n" + rows("{word};{at[0]};{at[1]}", lettered("{size}{letter}")).replace(".", ","),
        "city,lat,ns,lon,ew\n" + rows(PAIR, lettered("{size},{letter}")),
        GLOBE + GLOBE.upper().partition("\n")[2] + "Cairo,30,31.20\n" + GLOBE,
        GLOBE.replace("Cape_Town", "Cape Town"),
    ],
    ids=lambda table: ascii(table[:45]),
)
def test_places(table):
    assert_same(table, GLOBE)


@pytest.mark.parametrize("row", ["Atlantis,,", "Atlantis,NA,NA", "Atlantis,3,", "Lima,nan,nan", ",3,4"])
def test_a_row_without_a_place_or_a_word_is_named_and_skipped(row):
    with pytest.warns(UserWarning, match="line 8: .* has no (place|word)"):
        assert_same(f"{GLOBE}{row}\n", GLOBE)


@pytest.mark.parametrize(
    "table, plain",
    [(LINE + "Total,2869604.65\n", LINE), (f"```csv\n{TREE}```\n", TREE)],
    ids=["total", "fence"],
)
def test_a_last_row_that_is_no_word_is_named_and_skipped(table, plain):
    with pytest.warns(UserWarning, match="Skipped 1"):
        assert_same(table, plain)


def test_accents_may_be_separate_characters():
    vectors = jaxsem.WordVectors(["Lim\u00e1", *WORDS[1:]], VECTORS.embedding.vectors)
    table = TREE.replace("Lima", "Lima\u0301", 2).replace(",Lima\n", ",Lim\u00e1\n")
    assert measure(table, vectors)["overlap"].equals(measure_plain(TREE)["overlap"])


def test_two_places_do_no_harm_for_a_word_that_the_source_lacks():
    with pytest.warns(UserWarning, match="lacks Portland"):
        assert_same(GLOBE + "Portland,45.5,-122.7\nPortland,43.7,-70.3\n", GLOBE)


def test_the_report_names_the_columns_that_were_read(capsys):
    jaxsem.report(measure("state,city,lat,lng,year\n" + rows("x," + PAIR + ",2001", PLACES)))
    assert "Columns read for own: city, lat, lng" in capsys.readouterr().out


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%d-%b-%Y",
        "%A, %B %d, %Y",
        "%Y-%m-%dT00:00:00Z",
    ],
)
def test_dates(spelling):
    table = "event,Launch date\n" + rows('{word},"{at}"', [day.strftime(spelling) for day in DATES])
    assert_same(table, DAYS)


def test_dates_under_the_name_position_count_their_hours():
    table = "word,position\n" + rows("{word},2001-01-01 {at}:30", [1, 4, 7, 10, 16, 22])
    assert_same(table, "word,position\n" + rows("{word},{at}", np.array([1, 4, 7, 10, 16, 22]) / 24))
    assert measure(table)["unit"] == "days"


@pytest.mark.parametrize(
    "cells",
    [
        ["57.9", "108.25", "228", "778.5", "1,432", "2,867,000"],
        ["57,9", "108,25", "228", "778,5", "1.432", "2.867.000"],
        ["57,9", "108,250", "228", "778,5", "1 432", "2\u202f867\u202f000,0"],
    ],
)
def test_separators_that_the_column_makes_certain(cells):
    assert_same("name;value\n" + rows("{word};{at}", cells), LINE)


@pytest.mark.parametrize(
    "table",
    [
        TREE.replace("Lima,\n", ""),
        TREE.replace("Lima,\n", "Lima,NA\n"),
        TREE.replace("Lima,\n", "Lima,Lima\n") + "Dakar,Oslo\n",
        "Parent,Child\n" + rows("{at},{word}", PARENTS[1:], WORDS[1:]),
        "id,name,parent_id\n" + rows("{n},{word},{at}", ["", 1.0, 1.0, 2.0, 2.0, 4.0]),
        "id,name,parent\n" + rows("{n},{word},{at}", [0, 1, 1, 2, 2, 4]),
    ],
    ids=lambda table: table[:30],
)
def test_trees(table):
    assert_same(table, TREE)


def test_several_roots_without_a_row_are_named():
    plain = TREE.replace("Cairo,Lima", "Cairo,").replace("Dakar,Oslo", "Dakar,Cairo")
    with pytest.warns(UserWarning, match="2 parents that have no row for roots.*Lima, Cairo"):
        assert_same(plain.replace("Lima,\n", "").replace("Cairo,\n", ""), plain)


def test_a_title_that_is_as_wide_as_the_table():
    with pytest.warns(UserWarning, match="for a title"):
        assert_same("Some cities, in no order\n" + TREE, TREE)


@pytest.mark.parametrize(
    "table, message",
    [
        ('word,position\na,778.5\nb,"1,432"\n', "line 3: '1,432' could be 1432 or 1.432"),
        ('word,position\na,778\nb,"-12,500"\n', "could be -12500 or -12.5"),
        ("word;position\na;778,5\nb;1.432\n", "'1.432' could be 1432 or 1.432"),
        ("word;position\na;778\nb;1.432\n", "'1.432' could be"),
        ("word,position\na,778\nb,1,432\n", "line 3 has more cells than the header"),
        (
            "word,date\na,01/02/2024\nb,03/04/2024\n",
            "line 2: '01/02/2024' could have the day or the month first",
        ),
        (
            "word,date\na,13/02/2024\nb,03/14/2024\n",
            "has the month first, but '13/02/2024' has the day first",
        ),
        ("word,date\na,14/10/57\nb,15/10/58\n", "a year of four digits"),
        ("word,date\na,2001-02-03\nb,2001-02-30\n", "line 3: '2001-02-30' is not a date"),
        ("word,date\na,2001-02-03\nb,2002\n", "line 3: '2002' is not a date"),
        ("word,date\na,2001-02-03 25:00\n", "a time that cannot be read"),
        ("word,lat,lon\na,12E,3N\n", "Are two columns swapped"),
        ("word,lat,lon\na,-12S,3E\n", "both a sign and a hemisphere"),
        ("word,lat,lon\na,12°75′S,3E\n", "more than 60 minutes"),
        ("word,lat,lon\na,12,3000\n", "A longitude must be"),
        ("word,lat long\na,12 30\n", "is no concept"),
        ("word,angle (rad)\na,1\nb,2\n", "not in radians"),
        ("country,capital,lat,lon\na,b,1,2\n", "could have its words in country or capital"),
        ("name,start date,end date\na,2001-01-01,2002-01-01\n", "just one of"),
        (
            GLOBE + "Lima,40.7,-84.1\n",
            "line 8: the word 'Lima' appears twice, and has another place in line 2",
        ),
        (TREE + "Dakar,Cairo\n", "line 8: the word 'Dakar' appears twice"),
        ("word,lat,lon\n", "holds no rows"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(table, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        measure(table)
