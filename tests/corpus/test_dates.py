"""Date columns, as people name and fill them."""

import csv

import numpy as np
import pytest

from parlab.corpus import CorpusError, load


@pytest.fixture
def table(tmp_path):
    def write(**columns):
        with open(tmp_path / "a.csv", "w", newline="", encoding="utf-8") as file:
            rows = ([*cells, "rivers flood each spring"] for cells in zip(*columns.values()))
            csv.writer(file).writerows([[*columns, "text"], *rows])
        return tmp_path / "a.csv"

    return write


@pytest.mark.parametrize(
    "date",
    [
        *("2019", "2019.0", "2019-03-14", "2019-03-14T09:30:00.1234+0100", "2019/3/14", "20190314", "2019-03"),
        *("14/03/2019", "14.03.2019 09:30", "March 14, 2019", "Thu Mar 14 09:30:00 +1000 2019"),
        *(
            "3/14/19",
            "3/14/19 9:30",
            "14-Mar-19",
            "31/03/19 1530",
            "20190314093000",
            "1552555800.0002",
            "1552555800",
            "1552555800000",
            "43538",
        ),
    ],
)
def test_every_way_to_write_a_date(table, date):
    assert load(table(date=[date])).years.tolist() == [2019]


@pytest.mark.parametrize("name", ["Year", "Review Date", "pubDate", "created_at", "date (UTC)", "Datum", "whatever"])
def test_every_way_to_name_the_column(table, name):
    corpus = load(table(**{"price": [1999, 1500], name: ["2019-03-14", "1987-01-02"]}))
    assert corpus.years.tolist() == [2019, 1987] and f"from column {name!r}" in corpus.summary()


@pytest.mark.parametrize(
    "column", [{"price": [1999, 1500]}, {"time": [1200, 1900]}, {"phone": [2025550100] * 2}, {"v": ["1.2.10"] * 2}]
)
def test_other_numbers_are_not_years(table, column):
    assert load(table(**column)).years is None


def test_a_missing_date_loses_only_its_own_year(table):
    corpus = load(table(year=[2019, "", "n/a", 2021]))
    np.testing.assert_array_equal(corpus.years, [2019, np.nan, np.nan, 2021])
    assert "no year: 2 (row 3, row 4)" in corpus.summary()


@pytest.mark.parametrize("date", ["15:30", "3:30 PM", "0930", "Mar-19", "14 March", "45 days ago", "14 mars 2019", "3"])
def test_what_gives_no_year_is_reported(table, date):
    corpus = load(table(date=[date]))
    assert corpus.years is None and "most of 'date' is not dates" in corpus.summary()


@pytest.mark.parametrize("date", ["1530", "Mon 1530", "14/03 1530"])
def test_what_may_be_a_time_of_day_is_a_year_only_when_asked_for(table, date):
    corpus = load(path := table(date=[date]))
    assert corpus.years is None and "may be a time of day" in corpus.summary()
    assert load(path, date_column="date").years.tolist() == [1530]


def test_two_digit_years_are_read_when_their_place_is_certain_or_the_column_is_named(table):
    assert load(table(date=["1/2/68", "14/03/19"])).years.tolist() == [1968, 2019]
    assert load(table(date=["99-12-31", "01-03-14"])).years.tolist() == [1999, 2001]
    corpus = load(path := table(date=["14/03/19 1530", "25/01/20 1100"]))
    assert corpus.years is None and "first or last" in corpus.summary()
    assert load(path, date_column="date").years.tolist() == [2019, 2020]


def test_columns_that_disagree_are_listed(table):
    assert load(table(start=["2019-03-14"], end=["2019-03-15"], **{"birth date": ["1/2/85"]})).years.tolist() == [2019]
    corpus = load(path := table(joined=["2011-01-02"], sent=["2019-03-14"], mood=["fine"]))
    assert corpus.years is None and "'joined', 'sent' disagree. Name a column with date_column=" in corpus.summary()
    assert load(path, date_column="Sent").years.tolist() == [2019]
    for name, cause in ("mood", "not dates"), ("day", "no single date column 'day'.*'sent'"):
        with pytest.raises(CorpusError, match=cause):
            load(path, date_column=name)
