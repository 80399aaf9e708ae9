from itertools import count
from pathlib import Path
from threading import Thread

import pytest

from foice_dataset.support.outputs import OutputKind, claim, claim_file, finish_swap
from foice_eer_metric import InputError

KIND = OutputKind("result", ["record", "*.bin", "parts"], lambda folder: (folder / "record").exists())


class Killed(BaseException):
    pass


def write(folder, text, overwrite=False, keep=True):
    with claim(folder, KIND, overwrite) as output, output.replacing(keep) as new:
        (new / "parts").mkdir()
        for name in ("record", f"{text}.bin", "parts/a"):
            (new / name).write_text(text)


def held(folder):
    """What each folder holds, which must be one whole result."""
    found = {}
    for record in folder.rglob("record"):
        text = found[record.parent.relative_to(folder).as_posix()] = record.read_text()
        assert [path.name for path in record.parent.glob("*.bin")] == [f"{text}.bin"]
        assert (record.parent / "parts/a").read_text() == text
    return found


def test_every_earlier_result_is_kept(tmp_path):
    for text in "abcd":
        write(tmp_path, text)
    assert held(tmp_path) == {".": "d", "previous": "c", "previous-1": "a", "previous-2": "b"}
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("choice", [{"overwrite": True}, {"keep": False}])
def test_a_result_is_deleted_only_on_request(tmp_path, choice):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "a")
    write(tmp_path, "b", **choice)
    assert held(tmp_path) == {".": "b"} and (tmp_path / "notes.txt").read_text() == "mine"


def test_a_foreign_file_is_refused(tmp_path):
    (tmp_path / "theirs.bin").write_text("mine")
    with pytest.raises(InputError) as refusal:
        write(tmp_path, "a")
    assert refusal.value.code == "foreign_output"
    assert [path.name for path in tmp_path.iterdir()] == ["theirs.bin"]
    write(tmp_path, "a", overwrite=True)
    assert held(tmp_path) == {".": "a"}


def test_a_failure_leaves_nothing_behind(tmp_path):
    with pytest.raises(Killed), claim(tmp_path / "out", KIND) as output, output.replacing() as new:
        (new / "record").write_text("a")
        raise Killed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_kill_at_any_rename_loses_nothing(tmp_path, monkeypatch, overwrite):
    replace = Path.replace
    for survived in count():
        folder, renames = tmp_path / str(survived), count()
        write(folder, "a")
        write(folder, "b")

        def dying(source, target, renames=renames, survived=survived):
            if next(renames) == survived:
                raise Killed
            return replace(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            try:
                write(folder, "c", overwrite)
                break
            except Killed:
                pass
        finish_swap(folder, KIND)
        finished = (
            {".": "c", "previous": "a"} if overwrite else {".": "c", "previous": "b", "previous-1": "a"}
        )
        assert held(folder) == (finished if survived else {".": "b", "previous": "a"})
    assert survived >= 7


def test_a_second_writer_is_refused(tmp_path):
    codes = []

    def other():
        try:
            write(tmp_path, "b")
        except InputError as error:
            codes.append(error.code)

    with claim(tmp_path, KIND):
        thread = Thread(target=other)
        thread.start()
        thread.join()
        write(tmp_path, "a")  # claims nest
    assert codes == ["output_in_use"] and held(tmp_path) == {".": "a"}


def test_one_file_is_kept_unless_it_is_written_again_unchanged(tmp_path):
    for text in "aabb":
        with claim_file(tmp_path / "[1].csv", lambda path: True) as output, output.replacing() as new:
            (new / "[1].csv").write_text(text)
    texts = {path.relative_to(tmp_path).as_posix(): path.read_text() for path in tmp_path.rglob("*.csv")}
    assert texts == {"[1].csv": "b", "previous/[1].csv": "a"}
