import errno
import os
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import datasets
import pytest
from support import ROOT, speech, stored

from foice_dataset import build
from foice_dataset.clips import Clip
from foice_dataset.storage import BuiltDataset, in_shards, shards, writer

CLEAN = {"conditions": ["clean"], "workers": 1}


def ids(data, config="clean"):
    return [row["id"] for row in datasets.load_dataset(str(data), config, split="test", streaming=True)]


def test_shards_grow_with_their_split():
    sizes = {"train": 40_000, "validation": 9000, "test": 300}
    clips = [
        Clip(f"{split}/{row}", ROOT, "real", split=split) for split in sizes for row in range(sizes[split])
    ]
    batches = in_shards(clips)
    assert Counter((batch[0].split, len(batch)) for batch in batches) == {
        ("train", 512): 78,
        ("train", 64): 1,
        ("validation", 128): 70,
        ("validation", 40): 1,
        ("test", 64): 4,
        ("test", 44): 1,
    }


def test_the_cards_size_does_not_depend_on_the_shards(small_data):
    dataset = BuiltDataset.open(small_data)
    more = [
        {**shard, "clips": 0, "file": shard["file"].replace("00000-", "00001-")} for shard in dataset.shards
    ]
    assert writer.render_card(replace(dataset, shards=dataset.shards + more)) == writer.render_card(dataset)


def test_patterns_keep_the_order_of_many_shards_and_generators(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_SIZES", (1,))
    files = [f"real/{row:02}.wav" for row in range(11)] + [f"fake/g{row:02}/x.wav" for row in range(11)]
    for file in files:
        (tmp_path / "source" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(speech()[0], tmp_path / "source" / file)
    data = build(tmp_path / "source", tmp_path / "data", **CLEAN)
    assert ids(data) == files and ids(data, "g00_clean") == files[:12]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_rebuild_moves_finished_shards_and_no_reader_sees_it_half_done(
    source, tmp_path, monkeypatch, has_links
):
    def fails(*arguments):
        raise OSError(errno.EPERM, "Not permitted")

    data = build(source, tmp_path / "data", **CLEAN)
    before = stored(data)
    if not has_links:
        monkeypatch.setattr(os, "link", fails)
    shutil.copytree(source / "fake/piper", source / "fake/alpha")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Not permitted"):
        patch.setattr(writer, "render_card", fails)
        build(source, data, **CLEAN)
    assert stored(data) == before and ids(data) == [clip.id for clip in before]
    monkeypatch.setattr(shards, "encode", fails)  # every shard is there already
    dataset = BuiltDataset.open(build(source, data, **CLEAN))
    assert ids(data) == [clip.id for clip in stored(data)] and len(ids(data)) == 8
    files = {Path(shard["file"]) for shard in dataset.shards}
    left = {path.relative_to(data) for path in (data / "shards").rglob("[!.]*")}
    assert left == files | {folder for file in files for folder in file.parents[:3]}


def test_building_over_format_1_removes_its_shards_but_not_a_users_copies(source, tmp_path):
    data = shutil.copytree(ROOT / "tests/stored/format-1/data", tmp_path / "data")
    copies = shutil.copytree(ROOT / "tests/stored/format-1/data/shards", data / "shards/backup")
    build(source, data, overwrite=True, **CLEAN)
    assert not list(data.glob("shards/*.parquet")) and len(ids(data)) == 6
    assert len(list(copies.glob("*.parquet"))) == len(
        BuiltDataset.open(ROOT / "tests/stored/format-1/data").shards
    )
