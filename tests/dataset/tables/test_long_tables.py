from pathlib import Path

import pytest

from foice_dataset.tables import text
from foice_eer_metric import InputError

ROWS = [f"00{row}|{row / 8}|{'spoof' if row % 2 else 'NA'}" for row in range(1010)]
# Each stands in for line 1005.
ODD_LINES = [
    "x|1|é",
    "",
    "||",
    "x||spoof",
    "x|1|",
    "x|1",
    "x|1|a|b",
    " x|1 |a",
    "x\t|1|a\xa0",
    "# a|1|b",
    'x|1|"a"',
]


def outcome(read):
    try:
        return read()
    except InputError as error:
        return str(error)


@pytest.mark.parametrize(("separator", "newline"), [(" ", "\n"), (",", "\r\n"), ("\t", "\n")])
@pytest.mark.parametrize("header", [[], ["My results", "id|score|label"]])
def test_a_long_table_reads_the_same_as_line_by_line(separator, newline, header):
    for odd in [*ODD_LINES, *header]:
        whole = newline.join([*header, *ROWS[:1004], odd, *ROWS[1004:], ""]).replace("|", separator)
        quick = outcome(lambda whole=whole: text.text_grid(whole, Path("a"), ()))
        assert quick == outcome(lambda whole=whole: text._line_by_line(whole, Path("a"), ())[0]), odd


def test_a_regular_table_is_split_by_arrow():
    grid = text.text_grid("\n".join(ROWS), Path("a"), ())
    assert [column[-1] for column in grid.columns] == ["001009", "126.125", "spoof"]
    assert grid.columns[2][-1] is grid.columns[2][-3]
