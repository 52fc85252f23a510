"""Text in a file is read as the numbers, dates or levels that it spells."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from permgl import PermglError


@pytest.fixture
def read(columns):
    """Read some cells as a file's only feature."""

    def read(cells, sep=",", **options):
        frame = pd.DataFrame({"a": cells, "status": np.arange(len(cells)) % 2})
        return columns(frame.to_csv(index=False, sep=sep), **options)[0].a

    return read


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "12", "1,000,000"], [1234, 12, 1e6]),
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["1'234.5", "−2", "１２"], [1234.5, -2, 12]),
        (["(27.5)", "3-", "4"], [-27.5, -3, 4]),
        (["3-", "250"], [-3, 250]),
        (["$1,200.50", "-$3", "$4"], [1200.5, -3, 4]),
        (["12%", "7.5%"], [12, 7.5]),
        (["39.1 mm", "40 mm"], [39.1, 40]),
        (["75 m²", "80 m²"], [75, 80]),
        (["1.5", "?", "n/a", "-", "NA", ""], [1.5, *[np.nan] * 5]),
        (["TRUE", "false", ""], [1, 0, np.nan]),
    ],
)
def test_numbers_are_read_however_they_are_written(read, cells, numbers):
    assert_array_equal(read(cells), numbers)


@pytest.mark.parametrize(
    "cells", [["001", "002"], ["A1", "A2"], ["1 kg", "2 lb"], ["1.2.3", "1.2.4"], ["-", "none"]]
)
def test_codes_are_not_numbers(read, cells):
    assert read(cells).tolist() == cells


@pytest.mark.parametrize("sep", ";\t")
@pytest.mark.parametrize(("cell", "mark"), [("1.234", "."), ("1,234", ",")])
def test_a_mark_that_could_be_either_is_never_guessed(read, cell, mark, sep):
    with pytest.raises(PermglError, match=f"'a' holds '{cell}'.*--decimal"):
        read([cell, "12"], sep=sep)
    assert read([cell, "12"], sep=sep, decimal=mark).tolist() == [1.234, 12]
    assert read([cell, "12"], sep=sep, decimal=".,".replace(mark, "")).tolist() == [1234, 12]


@pytest.mark.parametrize("sep", ";\t")
def test_a_mark_is_not_guessed_from_far_down_the_file(read, sep):
    cells = [f"{number:,}".replace(",", ".") for number in range(0, 2000, 5)]
    with pytest.raises(PermglError, match=r"'a' holds '1\.000'.*--decimal"):
        read(cells, sep=sep)
    assert read(cells, sep=sep, decimal=",").tolist() == list(range(0, 2000, 5))
    assert read([*cells[:200], "0.5"], sep=sep).tolist() == [*range(0, 1000, 5), 0.5]


def test_one_slip_does_not_change_a_columns_mark(read, remarks):
    cells = [f"{number:,}" for number in range(1000, 1040)]
    assert_array_equal(read([*cells, "1,23"]), [*range(1000, 1040), np.nan])
    assert "'1,23' in data row 41" in remarks.warnings[0]
    assert read([*cells, "0,123"], sep=";").tolist()[-2:] == [1.039, 0.123]


@pytest.mark.parametrize(("unit", "odd"), [("", "10²"), (" m", "12 m²"), (" m", "12 m2")])
def test_a_power_never_joins_the_digits(read, unit, odd):
    cells = [f"{number}{unit}" for number in range(1, 41)]
    assert_array_equal(read([*cells, odd]), [*range(1, 41), np.nan])


def test_a_few_words_among_numbers_are_reported_with_their_row(read, remarks):
    numbers = read([*range(30), *["unknown"] * 10])
    assert_array_equal(numbers, [*range(30), *[np.nan] * 10])
    assert "'unknown' in data row 31 and similar text in 9 other rows" in remarks.warnings[0]


DAYS = pd.Series(pd.to_datetime(["2024-02-01", "2024-01-31", None, "2023-12-05"]))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d/%m/%y %I:%M %p",
        "%d-%b-%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
    ],
)
def test_dates_are_read_however_they_are_written(read, form):
    assert read(DAYS.dt.strftime(form)).tolist() == DAYS.tolist()


def test_times_with_offsets_are_the_same_instants(read):
    times = read(["2024-01-01T05:00:00-05:00", "2024-07-01 06:00:00-04:00", "2024-07-01T10:00:00Z"])
    assert times.dt.hour.tolist() == [5, 5, 5]


def test_a_date_that_could_be_either_is_never_guessed(read):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(PermglError, match=r"'01/02/2024'.*--dates"):
        read(cells)
    assert read(cells, dates="dmy").dt.month.tolist() == [2, 4]
    assert read(cells, dates="mdy").dt.month.tolist() == [1, 3]


def test_dates_that_contradict_each_other_are_refused(read):
    with pytest.raises(PermglError, match=r"'31/01/2024' and '01/31/2024'"):
        read(["31/01/2024", "01/31/2024", "01/02/2024"])


def test_spellings_of_a_level_merge_but_short_codes_keep_their_case(read, remarks):
    assert read(["male", "male", " Male", "female"]).tolist() == ["male"] * 3 + ["female"]
    assert "read 'Male' as 'male'" in remarks.notes[0]
    assert read(["AA", "Aa", "aa", "AA"]).tolist() == ["AA", "Aa", "aa", "AA"]


def test_rows_without_a_target_are_left_out_and_counted(loans, pipeline, load):
    loans.loc[[1, 5], "status"] = ["", "NA"]
    problem = load(loans, pipeline)
    assert problem.row_ids[:5].tolist() == [0, 2, 3, 4, 6]
    assert problem.table.X.age.tolist() == loans.age.drop([1, 5]).tolist()
    assert "Left out 2 rows with no value for 'status'." in problem.notes


def test_a_class_called_none_stays_a_class(columns):
    assert columns("a,status\n1,None\n2,Apnea\n3,NA\n")[1].tolist() == ["None", "Apnea"]
    assert columns("a,status\n1,Na\n2,K\n")[1].tolist() == ["Na", "K"]
    assert columns("a,status\n1,NA\n2,EU\n3,\n")[1].tolist() == ["NA", "EU"]


def test_a_question_mark_among_classes_is_missing(columns, remarks):
    assert columns("a,status\n1,good\n2,?\n3,bad\n")[1].tolist() == ["good", "bad"]
    assert "In 1 row, 'status' is '?', which was read as missing." in remarks.warnings[0]


def test_a_row_of_sums_is_left_out_in_any_language(columns):
    rows = "".join(f"r{n % 3},{n}\n" for n in range(20))
    assert columns(f"a,status\n{rows}Summe,190\n")[1].max() == 19


def test_a_spreadsheets_own_numbers_say_nothing_of_the_mark_in_its_text(columns, tmp_path):
    path = tmp_path / "t.xlsx"
    pd.DataFrame({"a": [1.125, 39.5, "3.750"], "status": [0, 1, 0]}).to_excel(path, index=False)
    with pytest.raises(PermglError, match="--decimal"):
        columns(path)
    assert columns(path, decimal=",")[0].a.tolist() == [1.125, 39.5, 3750]


def test_a_saved_model_gets_amounts_of_money_but_no_percentage(loans, pipeline, load):
    assert load(loans.assign(age=loans.age.map("${}".format)), pipeline).table.X.age.equals(
        loans.age
    )
    with pytest.raises(PermglError, match=r"'age' holds '\d+%' in data row 1"):
        load(loans.assign(age=loans.age.map("{}%".format)), pipeline)


def test_a_short_year_that_comes_first_is_not_taken_for_the_day(read):
    days = pd.date_range("2023-01-01", periods=60, freq="7D")
    with pytest.raises(PermglError, match="'23-01-01', where the year may come first"):
        read(days.strftime("%y-%m-%d"))
    assert read(days.strftime("%d-%m-%y")).tolist() == days.tolist()


def test_a_few_numbers_beside_a_word_are_levels(read, columns):
    cells = ["0", "1", "2"] * 10 + ["3+"]
    assert read(cells).tolist() == cells
    table = pd.DataFrame({"a": range(31), "status": cells})
    with pytest.raises(PermglError, match=r"'3\+'.*--task classification"):
        columns(table)
    assert columns(table, task="classification")[1].tolist() == cells


@pytest.mark.parametrize("grades", [["1-", "2+", "2"], ["1-", "1", "2-"], ["10-", "9", "absent"]])
def test_the_minus_of_a_grade_is_no_sign(read, columns, grades):
    cells = grades * 10
    assert read(cells).tolist() == cells
    assert columns(pd.DataFrame({"a": range(30), "status": cells}))[1].tolist() == cells


def test_a_unit_is_dropped_only_if_the_numbers_share_it(read):
    cells = ["1.2 million", "950000"]
    assert read(cells).tolist() == cells
    assert read(["$12", "13"]).tolist() == [12, 13] and read(["5 kg", "0"]).tolist() == [5, 0]


class OwnCode:
    def predict(self, X):
        return (X["a"] == "none").astype(int).to_numpy()


def test_custom_code_gets_the_words_that_pandas_would_keep(load):
    table = pd.DataFrame({"a": ["none", "Na", "NA", "car"], "status": [1, 0, 0, 0]})
    assert load(table, OwnCode()).table.X.a.fillna("").tolist() == ["none", "Na", "", "car"]


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["2024-01-31 13:05:00 UTC", "2024-02-01 01:00:00.5 UTC"], [13, 1]),
        (["2024-01-31 1:05:00.5 PM", "2024-02-01 1:05 AM"], [13, 1]),
        (["31/01/2024", "01/02/2024 13:05", "2024-02-01 01:00"], [0, 13, 1]),
        (["2024-01-31 13:05:00.1234567", "9999-12-31 23:59:59.9999999"], [13, 23]),
    ],
)
def test_the_times_of_a_column_may_differ_in_form(read, cells, hours):
    if cells[1].startswith("9999") and pd.__version__ < "3":
        pytest.skip("this pandas parses no date past 2262")
    times = read(cells)
    assert times.dt.hour.tolist() == hours and (times[1:] >= "2024-02-01").all()
