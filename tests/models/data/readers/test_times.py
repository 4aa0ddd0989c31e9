from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.core.errors import DataError
from models.data.readers.times import parse_time, parse_times

INSTANT = 1_700_000_000  # 2023-11-14 22:13:20 UTC


def column(*values, order=None):
    return parse_times(pl.Series(values, dtype=pl.String), order).to_list()


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


SPELLINGS = [
    "1700000000",
    "1700000000.0",
    "1700000000000",
    "1700000000000000",
    "1700000000000000000",
    "2023-11-14T22:13:20Z",
    "2023-11-14t22:13:20z",
    "2023-11-14T22:13:20.000",
    "2023-11-14 22:13:20",
    "2023-11-14T23:13:20+01:00",
    "2023-11-15T03:43:20+05:30",
    "2023-11-14 17:13:20 -0500",
    "2023-11-14 22:13:20+00",
    "2023-11-14 22:13:20 UTC",
    "2023/11/14 22:13:20",
    "14.11.2023 22:13:20",
    "14-11-2023 22:13:20",
    "11/14/2023 10:13:20 PM",
    "11/14/23 10:13:20pm",
    "14-Nov-2023 22:13:20",
    "Nov 14, 2023 at 10:13:20 p.m.",
    "Tue, 14 Nov 2023 22:13:20 GMT",
    "Tuesday 14th of November 2023, 22:13:20",
    "2023. 11. 14. 오후 10:13:20",
]


@pytest.mark.parametrize("text", [*SPELLINGS, "20231114T221320Z", "20231114221320"])
def test_each_spelling_is_the_same_instant_alone_and_in_a_column(text):
    assert parse_time(text) == INSTANT
    assert column(text, None) == [INSTANT, None]


def test_spellings_mix_within_a_column():
    unambiguous = [text for text in SPELLINGS if not text.startswith("11/")]
    assert set(column(*unambiguous)) == set(column(*unambiguous[5:], unambiguous[0])) == {INSTANT}


def test_posted_numbers():
    assert [parse_time(n) for n in (INSTANT, 1.7e12, 1.7e18, 30)] == [INSTANT] * 3 + [30]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2099-01-01T00:00:00Z", "future"),
        ("4070908800", "future"),
        ("1e400", "future"),
        ("1969-12-31", "1970"),
        ("-5", "1970|not a time"),
        ("yesterday", "not a time"),
        ("nan", "not a time"),
        ("2023-02-30", "not a time"),
        ("2023-11-14 25:00", "not a time"),
        ("2023-11-14 13:00 PM", "not a time"),
        ("2023-11-14 10:61", "not a time"),
        ("2023-11-14 10:00 EST", "not a time"),
        ("10:30", "not a time"),
    ],
)
def test_impossible_times_are_refused(text, cause):
    with pytest.raises(DataError, match=cause):
        parse_time(text)
    with pytest.raises(DataError, match=cause):
        column("2023-11-14 22:13:20", text)


def test_a_posted_date_may_not_be_ambiguous():
    with pytest.raises(DataError, match="ISO 8601"):
        parse_time("03/04/2024")


def test_another_row_or_the_flag_settles_the_order():
    assert column("03/04/2024", "13/04/2024")[0] == utc(2024, 4, 3)
    assert column("03/04/2024", "04/13/2024")[0] == utc(2024, 3, 4)
    assert column("03/04/2024", order="dmy") == [utc(2024, 4, 3)]
    assert column("03/04/05", order="ymd") == [utc(2003, 4, 5)]
    assert column("04/04/2024") == [utc(2024, 4, 4)]


def test_dates_that_contradict_each_other_or_the_flag_are_refused():
    with pytest.raises(DataError, match="'04/13/2024' does not fit"):
        column("13/04/2024", "04/13/2024")
    with pytest.raises(DataError, match="does not fit --date-order mdy"):
        column("13/04/2024", order="mdy")


def test_noon_and_midnight():
    assert column("2024-01-02 12:05 AM", "2024-01-02 12:05 PM") == [
        utc(2024, 1, 2, 0, 5),
        utc(2024, 1, 2, 12, 5),
    ]


def test_what_spreadsheets_make_of_times():
    assert column("45292.5", "45293") == [utc(2024, 1, 1, 12), utc(2024, 1, 2)]
    assert column("1,700,000,000") == [INSTANT]
    with pytest.raises(DataError, match="rounded by a spreadsheet"):
        column("1.7E+12")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.datetimes(datetime(1975, 1, 1), datetime(2024, 1, 1)), st.integers(-48, 56))
def test_both_parsers_agree_with_the_standard_library(moment, quarter_hours):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarter_hours)))
    expected = pytest.approx(moment.timestamp(), abs=1e-6)
    assert parse_time(moment.isoformat()) == expected
    assert column(moment.isoformat())[0] == expected
    assert column(f"{moment:%d/%m/%Y %I:%M:%S.%f %p %z}", order="dmy")[0] == expected
