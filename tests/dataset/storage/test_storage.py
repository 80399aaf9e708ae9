import shutil
from collections import Counter

import datasets
import numpy as np
import pytest
from support import ROOT, stored, waveforms, write

import foice_dataset
from foice_dataset import SAMPLE, build
from foice_dataset.clips import Clip
from foice_dataset.selection import balanced_sample
from foice_dataset.storage import BuiltDataset
from foice_dataset.storage.columns import parse_cell, with_stored_columns
from foice_eer_metric import InputError

CLEAN = {"conditions": ["clean"], "workers": 1}


def test_extra_columns_and_duration_reach_every_reader(source, tmp_path):
    piper, _, _, _, first, second = (path.relative_to(source) for path in sorted(source.rglob("*.wav")))
    (source / "clips.csv").write_text(
        "file_name,label,speaker,age,room,call_id,score,Duration,a.b,gender,source_score\n"
        f"{first},real,june,31,007,5,4.5,x,NA,,\n"
        f"{second},real,june,NA,12,,,,,f,mine\n"
        f"{piper},fake,june,1e2,,,,,,,\n"
    )
    dataset = BuiltDataset.open(build(source / "clips.csv", tmp_path / "data", **CLEAN))
    expected = {
        "duration": [len(clip) / 16_000 for clip in waveforms(count=2)],
        "age": [31.0, None],
        "room": ["007", "12"],
        "call_id": ["5", None],
        "source_source_score": [4.5, None],
        "source_duration": ["x", None],
        "a.b": ["NA", None],
        "gender": [None, "f"],
        "source_score": [None, "mine"],
    }
    assert set(dataset.columns) == set(expected)
    for rows in (
        [clip.extra for clip in stored(dataset.folder)],
        datasets.load_dataset(str(dataset.folder), "clean", split="test").to_list(),
        foice_dataset.load("clean", dataset.folder, "test").to_list(),
        dataset.describe(dataset.shards).replace({np.nan: None}).to_dict("records"),
    ):
        assert {name: [row[name] for row in rows[:2]] for name in expected} == expected


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4,5", "-0,25", "12"], [4.5, -0.25, 12]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "987"], None),
        (["1,5", "2.5"], None),
    ],
)
def test_decimal_commas(cells, values):
    clips = [Clip(cell, ROOT, "real", extra={"mos": cell}) for cell in cells]
    kind = with_stored_columns(clips)[1]["mos"]
    assert [parse_cell(cell, kind) for cell in cells] == (values or cells)


@pytest.mark.parametrize("old", [False, True])
def test_describe_lists_the_clips_in_order(small_data, old):
    dataset = BuiltDataset.open(ROOT / "tests/stored/format-1/data" if old else small_data)
    table = dataset.describe(dataset.select("test"))
    assert table.id.tolist() == [clip.id for clip in stored(dataset.folder, "test")]
    assert set(table.split) == {"test"} and ("duration" in table) != old
    assert dataset.describe([]).columns.tolist() == table.columns.tolist()


def test_a_subset_is_balanced_seeded_and_marked(tmp_path, foice):
    output = foice("build", SAMPLE, "--out", tmp_path, "--conditions", "clean", "--limit", 12, "--workers", 1)
    dataset = BuiltDataset.open(tmp_path)
    table = dataset.describe(dataset.shards)
    assert Counter(table.generator) == {"real": 6, "griffinlim": 2, "piper": 2, "world": 2}
    assert table.groupby("split").label.nunique().to_dict() == {"train": 2, "validation": 2, "test": 2}
    assert "a subset of 12 of 400 clips" in output and "bundled sample" in dataset.notice


def test_a_sample_ignores_order_grows_with_the_limit_and_uses_what_there_is():
    sizes = {"real": 5, "big": 50, "small": 2}
    clips = [(f"{name}/{index}", name, "test") for name, size in sizes.items() for index in range(size)]
    chosen = balanced_sample(clips, 20)
    assert Counter(name.split("/")[0] for name in chosen) == {"real": 5, "big": 13, "small": 2}
    assert balanced_sample(clips, 8) < chosen == balanced_sample(clips[::-1] * 2, 20)
    assert chosen != balanced_sample(clips, 20, seed=1) and len(balanced_sample(clips, 99)) == 57
    with pytest.raises(InputError, match="2 or more"):
        balanced_sample(clips, 0)


def test_no_damaged_shard_gives_a_wrong_row_and_a_rebuild_repairs_it(source, tmp_path):
    dataset = BuiltDataset.open(build(source, tmp_path / "data", **CLEAN))
    path, rows = dataset.folder / dataset.shards[0]["file"], stored(dataset.folder)
    whole = path.read_bytes()
    duration = np.float64(rows[0].extra["duration"]).tobytes()
    places = [*np.random.default_rng(0).integers(len(whole) - 4096, size=12), len(whole) - 4096]
    copies = {
        *(whole[:at] + bytes(4096) + whole[at + 4096 :] for at in places),
        whole.replace(b"june", b"jane"),
        whole.replace(duration, np.float64(9).tobytes()),
        whole[: len(whole) // 2],
    }
    for damaged in sorted(copies - {whole}):  # FLAC's padding is zeros already
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            next(dataset.clips(dataset.shards))
        build(source, dataset.folder, **CLEAN)
        assert path.read_bytes() == whole
    path.write_bytes(whole.replace(b'"clips": 2', b'"clips": 3'))
    assert BuiltDataset.open(build(source, dataset.folder, **CLEAN)) == dataset
    path.write_bytes(whole.replace(b"june", b"jane"))
    with pytest.raises(InputError, match="damaged"):
        dataset.describe(dataset.shards)


def test_one_changed_bit_in_format_1_is_found(tmp_path):
    dataset = BuiltDataset.open(shutil.copytree(ROOT / "tests/stored/format-1/data", tmp_path / "data"))
    path = dataset.folder / dataset.shards[0]["file"]
    damaged = bytearray(path.read_bytes())
    damaged[damaged.rindex(b"fLaC") + 500] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        next(dataset.clips(dataset.shards))


def test_generators_that_differ_in_a_refused_character_have_a_config_each(tmp_path):
    for index, folder in enumerate(("real", "fake/a:b", "fake/a-b", "fake/c:d")):
        write(tmp_path / f"source/{folder}/{index}.flac", waveforms()[0])
    data = build(tmp_path / "source", tmp_path / "data", **CLEAN)
    for config, generator in (("a-b_clean", "a-b"), ("a%3Ab_clean", "a:b"), ("c-d_clean", "c:d")):
        assert list(datasets.load_dataset(str(data), config, split="test")["generator"]) == [
            "real",
            generator,
        ]
    assert list(foice_dataset.load("a%3Ab_clean", data, "test")["generator"]) == ["real", "a:b"]


@pytest.mark.parametrize("seed", range(5))
def test_a_subset_has_each_generator_in_each_split(seed):
    groups = {
        (generator, split) for generator in ("real", "a", "b", "c") for split in ("train", "dev", "test")
    }
    clips = [
        (f"{generator}/{split}/{row}", generator, split) for generator, split in groups for row in range(9)
    ]
    chosen = balanced_sample(clips, 18, seed)
    assert {(generator, split) for name, generator, split in clips if name in chosen} == groups
