"""What the Space takes and refuses, without a server."""

import json
import unicodedata
import zipfile

import openpyxl
import pytest
from support import speech

from foice_eer_metric import InputError
from foice_eval.app import limits
from foice_eval.app.store import Store
from foice_eval.app.tabs.score_file import measure_upload, show_scores
from foice_eval.app.visitor_audio import gather_uploads

HEADER = ["id", "label", "score", "codec", "phase"]
ROWS = [
    [f"c{row}", ("real", "fake")[row % 2], row - 20 * (row % 2), "ab"[row // 12], "x"] for row in range(24)
]


def measured(path, **fields):
    return measure_upload(str(path), **fields)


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


def test_slices(book):
    run = measured(book(), higher_is="real", where="codec=b; phase=x", by="codec", cross="codec")
    assert [(row["value"], row["n_real"], row["eer"]) for row in run.by] == [("b", 6, 0)]
    assert [row["real"] for row in run.cross] == ["b"]


def test_limits_hold_for_workbooks_json_and_slices(book, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="past the limit"):
        measured(book(Z1000000="far"))
    monkeypatch.setattr(limits, "RESULT_ROWS", 20)
    with pytest.raises(InputError, match="limit of 20 rows"):
        measured(book(), by="id", higher_is="real")
    monkeypatch.setattr(limits, "SCORE_ROWS", 20)
    (tmp_path / "scores.json").write_text(json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS]))
    for path in (book(), tmp_path / "scores.json"):
        with pytest.raises(InputError, match="past the limit"):
            measured(path, higher_is="real")


def test_no_message_names_a_flag_and_its_advice_works(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("id,label,score\na,tape,-1\nb,robot,1\n")
    with pytest.raises(InputError, match='"Real label"') as refusal:
        show_scores(Store(tmp_path), scores=str(path))
    assert "--" not in str(refusal.value)
    assert measured(path, real_label="tape").pooled[0]["eer"] == 0


@pytest.mark.parametrize(
    ("header", "labels"), [("score", ("real", "fake")), ("score", (0, 1)), ("fake_logit", (0, 1))]
)
def test_both_readings_of_an_unclear_file_are_offered_and_work(tmp_path, header, labels):
    rows = [f"c{row},{labels[row % 2]},{row - 38 * (row % 2)}" for row in range(42)]
    (tmp_path / "s.csv").write_text("\n".join([f"id,label,{header}", *rows]))
    store, scores = Store(tmp_path), str(tmp_path / "s.csv")
    runs = [measured(scores, **offer.changes) for offer in show_scores(store, scores=scores).offers]
    assert [run.pooled[0]["eer"] for run in runs] == pytest.approx([1, 0], abs=0.1)


@pytest.fixture
def unzipped(tmp_path_factory):
    def gather(entries):
        folder = tmp_path_factory.mktemp("zip")
        with zipfile.ZipFile(folder / "source.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in entries.items():
                archive.writestr(name, speech()[0].read_bytes() if data is None else data)
        return gather_uploads([], str(folder / "source.zip"), folder)

    return gather


def test_a_zip_is_read_by_its_folders_or_its_table(unzipped):
    names = ["test/real/ann/a.wav", "test/fake/FOICE/ann/a.wav", "train/real/bo/a.wav"]
    clutter = {"__MACOSX/._data": "x", "data/README.txt": "x", "data/test/real/ann/b.wav": ""}
    found = unzipped(dict.fromkeys(f"data/{name}" for name in names) | clutter)
    assert sorted((clip.generator, clip.speaker) for clip in found.clips) == [
        ("foice", "ann"),
        ("real", "ann"),
    ]
    assert {each["id"]: each["reason"] for each in found.skipped} == {
        "test/real/ann/b.wav": "the file is empty",
        "train/real/bo/a.wav": "in the train split, and only the test split is scored",
    }
    table = "file_name,label,generator,mic\na.wav,real,,x\nb.wav,fake,speecht5,y\n"
    found = unzipped({"a.wav": None, "b.wav": None, "c.wav": None, "metadata.csv": table})
    assert sorted((clip.generator, clip.extra["mic"]) for clip in found.clips) == [
        ("real", "x"),
        ("speecht5", "y"),
    ]
    assert "1 of its audio files are not listed" in found.skipped[0]["reason"]


@pytest.mark.parametrize("top", ["deepfake/", "Real/", "clips/deepfake/", ""])
def test_a_zips_top_folder_and_documents_make_no_difference(unzipped, top):
    clips = dict.fromkeys([f"{top}real/a.wav", f"{top}fake/foice/b.wav"])
    found = unzipped(clips | {"README.rtf": "x", f"{top}README.rtf": "x"})
    assert sorted(clip.id for clip in found.clips) == ["fake/foice/b.wav", "real/a.wav"] and not found.skipped


@pytest.mark.parametrize("name", [unicodedata.normalize("NFD", "é").encode(), "é".encode("cp437")])
def test_accented_names_from_finder_and_from_windows(tmp_path, name):
    """Neither sets the flag for UTF-8, which `zipfile` always does. So the name is put in afterwards."""
    stand_in = "Q" * len(name)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(speech()[0], f"Ren{stand_in}e.wav")
        archive.write(speech("fake")[0], "b.wav")
        archive.writestr("metadata.csv", "file_name,label\nRenée.wav,real\nb.wav,fake\n")
    data = (tmp_path / "a.zip").read_bytes()
    (tmp_path / "a.zip").write_bytes(data.replace(f"Ren{stand_in}".encode(), b"Ren" + name))
    assert {clip.id for clip in gather_uploads([], str(tmp_path / "a.zip"), tmp_path).clips} == {
        "Renée.wav",
        "b.wav",
    }


def test_a_zip_stays_within_itself_and_the_limits(unzipped, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_MEGABYTES", 1)
    monkeypatch.setattr(limits, "FILES", 2)
    outside = f"file_name,label\na.wav,real\n{speech()[0]},fake\n"
    for entries, message in [
        ({"a.wav": None, "metadata.csv": outside}, "expected paths within the zip"),
        ({"real/a.wav": bytes(3 * limits.MEGABYTE)}, "unpacks to 3 MB"),
        (dict.fromkeys(["real/a.wav", "real/b.wav", "fake/a.wav"]), "has 3 clips"),
        ({"a.wav": None}, "Cannot tell the labels in source.zip"),
        ({"data.csv": "a,b"}, "holds no audio"),
        (
            {"real/a.wav": None, "fake/a.wav": ""},
            "one fake recording that can be used.\nfake/a.wav: the file is empty",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            unzipped(entries)
