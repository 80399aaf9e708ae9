import json
import shutil

import pytest
from support import ROOT, stored

import foice_dataset
from foice_dataset.storage import BuiltDataset

CASES = ROOT / "tests/cases"


@pytest.fixture
def built(foice, tmp_path):
    def run(*arguments):
        options = ["--out", tmp_path / "data", "--conditions", "clean", "--workers", 1, "--json"]
        return json.loads(foice("build", *arguments, *options))

    return run


@pytest.mark.parametrize(
    ("case", "counts"),
    [
        ("mlaad-folders/src", {"real": 2, "tts_alpha": 2, "tts_beta": 2}),
        ("codecfake-label/src", {"real": 2, "1": 2, "2": 2}),
        ("codecfake-label/auddt_style.csv", {"real": 2, "a01": 2, "a02": 2}),
        ("spoofceleb/src", {"real": 2, "a06": 2, "a07": 2}),
        ("dfadd-folders/src", {"real": 2, "AlphaTTS": 2}),
        ("hub-key-column/src", {"real": 2, "A01": 2}),
    ],
)
def test_corpora_build_as_they_are_downloaded(built, case, counts):
    summary = built(CASES / case)
    assert {name: sum(splits.values()) for name, splits in summary["clips"].items()} == counts
    assert summary["skipped"] == []


def test_a_layout_is_recorded_with_its_columns_and_can_be_chosen(built):
    summary = built(CASES / "mlaad-folders/src")
    assert summary["layout"] == BuiltDataset.open(summary["folder"]).layout == "mlaad"
    assert {clip.extra["language"] for clip in stored(summary["folder"])} == {"de", "en"}
    assert built(CASES / "mlaad-folders/src", "--where", "language=de")["n_fake"] == 2
    plain = built(CASES / "mlaad-folders/src", "--layout", "folders")
    assert plain["layout"] != "mlaad" and "language" not in plain["columns"]
    assert list(plain["clips"]) == ["real", "tts_alpha", "tts_beta"]


def test_a_protocol_with_ids_paths_and_splits(built):
    summary = built(CASES / "id-and-path-protocol/protocol.csv")
    each_split = {"train": 1, "validation": 1, "test": 1}
    assert summary["clips"] == {"real": each_split, "A01": each_split}
    assert summary["read_as"] == BuiltDataset.open(summary["folder"]).read_as
    assert summary["read_as"][0]["columns"]["split"] == "Proportion"


def test_columns_and_labels_can_be_named(built, source, tmp_path):
    shutil.copytree(source / "real/june", tmp_path / "audio")
    first, second = sorted(path.name for path in (tmp_path / "audio").iterdir())
    table = tmp_path / "audio/list.csv"
    table.write_text(f"take,label,verdict,maker\n{first},fake,1,-\n{second},real,0,tts\n")
    roles = "id=take,label=verdict"
    for arguments in (
        [table, "--columns", roles, "--columns", "generator=4", "--real-label", "1"],
        [table.parent, "--protocol", table, "--key-columns", f"{roles},generator=4", "--fake-label", "0"],
    ):
        summary = built(*arguments)
        clips = [(clip.id, clip.generator, clip.extra["source_label"]) for clip in stored(summary["folder"])]
        assert clips == [(first, "real", "fake"), (second, "tts", "real")]
        assert summary["read_as"][0]["labels"] == {"1": "real", "0": "fake"}
    rows = foice_dataset.load("tts_clean", table, "test", columns=f"{roles},generator=4", real_label="1")
    assert list(zip(rows["id"], rows["label"], strict=True)) == [(first, 0), (second, 1)]
