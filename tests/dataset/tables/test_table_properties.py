import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foice_dataset.tables import describe, read_table
from foice_eer_metric import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
AWKWARD = ["id", "score", "fake", "Name?", "# ", "1", "0,5", "é", "a.wav", " ", *"\"',;|[]{}:"]
texts = st.lists(st.sampled_from(AWKWARD), max_size=5).map(lambda parts: "".join(parts).strip())
rows = st.tuples(
    texts, st.sampled_from(["real", "fake"]), st.floats(allow_nan=False, allow_infinity=False), texts
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


@seeded
@given(st.lists(rows, min_size=1, max_size=6), st.sampled_from([",", ";", "\t", "|", "json"]))
def test_writing_and_reading_keeps_every_row_and_cell(file, rows, form):
    header = ("id", "label", "score", "text")
    rows = [(f"{name}{number}.wav", *rest) for number, (name, *rest) in enumerate(rows)]
    text = io.StringIO()
    if form == "json":
        json.dump([dict(zip(header, row, strict=True)) for row in rows], text)
    else:
        csv.writer(text, delimiter=form).writerows([header, *rows])
    file.write_bytes(text.getvalue().encode())
    table = read_table(file, "score")
    assert (
        list(zip(table.ids(), table.cells("label"), table.scores(), table.cells("text"), strict=True)) == rows
    )


pieces = st.sampled_from([*AWKWARD, "\n", "\n", "\t", "label", "real", "[1, 2]", '{"a":', '"id":', "null"])
openings = st.sampled_from([b"", b"PAR1", b"PK\x03\x04", b"\xff\xfe", b"[[", b'{"'])


@settings(seeded, max_examples=400)
@given(
    st.tuples(openings, st.binary(max_size=60)).map(b"".join)
    | st.lists(pieces, max_size=30).map(lambda parts: "".join(parts).encode()),
    st.sampled_from(["score", "label", "text"]),
)
def test_any_bytes_give_a_table_or_an_input_error(file, data, need):
    file.write_bytes(data)
    with suppress(InputError):
        table = read_table(file, need)
        assert {len(cells) for cells in (table.lines, *table.columns.values())} == {len(table)}
        assert describe(table.read_as).startswith("Read table")
        for part in (table.ids, table.labels, table.scores):
            with suppress(InputError):
                assert len(part()) == len(table)
