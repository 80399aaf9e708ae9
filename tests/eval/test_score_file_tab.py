"""What the Space's Score file tab takes and refuses. test_app.py calls it over HTTP."""

import json

import openpyxl
import pytest

from foice_eer_metric import InputError
from foice_eval.app import limits
from foice_eval.app.score_file_tab import AUTO, _measured

HEADER = ["id", "label", "score", "codec", "phase"]
ROWS = [
    [f"c{row}", ("real", "fake")[row % 2], row - 50 * (row % 2), "ab"[row // 12], "x"] for row in range(24)
]


def measured(path, higher_is=AUTO, where="", by="", cross=""):
    return _measured(str(path), None, higher_is, AUTO, "", "", "", where, by, cross)[1]


@pytest.fixture
def book(tmp_path):
    def save(**cells):
        workbook = openpyxl.Workbook()
        for row in (HEADER, *ROWS):
            workbook.active.append(row)
        for name, value in cells.items():
            workbook.active[name] = value
        workbook.save(tmp_path / "scores.xlsx")
        return tmp_path / "scores.xlsx"

    return save


def test_slices_and_advice_in_the_pages_words(book):
    assert 'set "A higher score means" to real' in measured(book()).pooled[0]["warnings"][0]
    run = measured(book(), "real", "codec=b; phase=x", "codec", "codec")
    assert [(row["value"], row["n_real"], row["eer"]) for row in run.by] == [("b", 6, 0)]
    assert [row["real"] for row in run.cross] == ["b"]


def test_limits_hold_for_workbooks_json_and_slices(book, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="past the limit"):
        measured(book(Z1000000="far"))
    monkeypatch.setattr(limits, "RESULT_ROWS", 20)
    with pytest.raises(InputError, match="limit of 20 rows"):
        measured(book(), by="id")
    monkeypatch.setattr(limits, "SCORE_ROWS", 20)
    (tmp_path / "scores.json").write_text(json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS]))
    for path in (book(), tmp_path / "scores.json"):
        with pytest.raises(InputError, match="past the limit"):
            measured(path)
