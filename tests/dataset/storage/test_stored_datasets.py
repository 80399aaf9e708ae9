"""A dataset of any released format opens whole. The files under stored/ are never made again."""

import datasets
from support import ROOT, stored

from foice_dataset import waveform
from foice_dataset.storage import BuiltDataset

STORED = ROOT / "tests/stored"
EXTRAS = [
    {"duration": 0.25, "corpus": "prompts", "take": "007", "source_score": 4.5},
    {"duration": 0.1, "corpus": "prompts", "take": None, "source_score": None},
    {"duration": 0.25, "corpus": "prompts", "take": "008", "source_score": 3.0},
]


def test_format_1_has_none_of_what_came_later():
    dataset = BuiltDataset.open(STORED / "format-1/data")
    assert (dataset.columns, dataset.warnings, dataset.read_as, dataset.layout) == ({}, [], [], None)
    assert [clip.extra for clip in stored(dataset.folder)] == [{}] * 4


def test_format_2():
    dataset = BuiltDataset.open(STORED / "format-2/data")
    assert [clip.extra for clip in stored(dataset.folder)] == EXTRAS
    assert dataset.describe(dataset.shards).id.tolist() == ["real.flac", "short.flac", "fake.flac"]
    assert [clip["id"] for clip in (*dataset.skipped, *dataset.warnings)] == ["missing.flac", "short.flac"]
    assert dataset.read_as[0]["columns"]["id"] == "file_name"


def test_format_2_in_datasets():
    rows = datasets.load_dataset(str(STORED / "format-2/data"), "world_clean", split="test")
    assert rows.select_columns(list(EXTRAS[0])).to_list() == EXTRAS
    assert [len(waveform(row)) for row in rows] == [4000, 1600, 4000]
