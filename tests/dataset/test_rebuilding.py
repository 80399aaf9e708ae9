import json
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from support import stored, write

from foice_dataset import build
from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError

CLEAN = {"conditions": ["clean"], "workers": 1}
SHARES = [0.6, 0.2, 0.2]


def noise(seed):
    return np.random.default_rng(seed).uniform(-0.1, 0.1, 4000)


def speakers(root, numbers, seed=0):
    for who in numbers:
        for kind, folder in enumerate(("real", "fake/tts")):
            write(root / f"{folder}/s{who}/{who}.flac", noise([who, kind, seed]))
    return root


def splits(data):
    dataset = BuiltDataset.open(data)
    return dict(dataset.describe(dataset.shards)[["speaker", "split"]].values)


def code_of(function, *arguments, **options):
    with pytest.raises(InputError) as error:
        function(*arguments, **options)
    return error.value.code


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (None, {"limit": 4}),
        (None, {"where": "speaker=s0"}),
        (None, {"conditions": ["noisy"]}),
        (lambda source: shutil.rmtree(source / "fake"), {}),
        (lambda source: (source / "real/s0/0.flac").write_bytes(b""), {}),
        (lambda source: speakers(source, range(3), seed=1), {}),  # other audio under the same names
    ],
)
def test_a_build_that_would_lose_clips_is_refused_without_overwrite(tmp_path, change, options):
    source = speakers(tmp_path / "source", range(3))
    before = stored(data := build(source, tmp_path / "data", **CLEAN))
    if change:
        change(source)
    assert code_of(build, source, data, **CLEAN | options) == "would_lose_clips"
    assert stored(data) == before
    assert stored(build(source, data, overwrite=True, **CLEAN | options)) != before


def test_a_build_that_only_adds_or_edits_needs_no_overwrite(tmp_path):
    source = speakers(tmp_path / "source", range(2))
    data = build(source, tmp_path / "data", limit=2, **CLEAN)
    build(source, data, **CLEAN)
    build(speakers(source, [1, 2], seed=1), data, conditions=["clean", "noisy"], workers=1)
    assert (
        len(stored(build(source, data, conditions=["noisy", "clean"], normalize_loudness=True, workers=1)))
        == 12
    )


def test_a_kill_at_any_rename_leaves_one_whole_dataset_and_the_same_command_works(tmp_path, monkeypatch):
    source = speakers(tmp_path / "source", [0])
    first = build(source, tmp_path / "first", **CLEAN)
    before, after = stored(first), stored(build(speakers(source, [1]), tmp_path / "second", **CLEAN))
    rename = Path.replace
    for fatal in count():
        data, renames = shutil.copytree(first, tmp_path / f"data{fatal}"), count()
        left = tmp_path / f"left{fatal}"

        def killed(path, target, data=data, left=left, renames=renames, fatal=fatal):
            if next(renames) == fatal:  # the copy is what a kill leaves, since nothing is cleaned up in it
                shutil.copytree(data, left)
                raise KeyboardInterrupt
            return rename(path, target)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Path, "replace", killed)
            build(source, data, **CLEAN)
        if not left.exists():
            break
        assert stored(shutil.copytree(left, tmp_path / f"read{fatal}")) in (before, after)
        assert stored(build(source, left, **CLEAN)) == after
    assert fatal >= 8


@pytest.mark.parametrize("stores_shares", [True, False])
def test_a_rebuild_keeps_each_known_speakers_split(tmp_path, stores_shares):
    source = speakers(tmp_path / "source", range(5))
    before = splits(data := build(source, tmp_path / "data", splits=SHARES, **CLEAN))
    if not stores_shares:
        record = json.loads((data / "foice.json").read_text())
        (data / "foice.json").write_text(json.dumps({key: record[key] for key in record.keys() - {"shares"}}))
    after = splits(build(speakers(source, range(5, 10)), data, splits=SHARES, seed=1, **CLEAN))
    assert before.items() < after.items() and list(after.values()).count("train") == 6
    for other in ([0.4, 0.3, 0.3], None):
        assert code_of(build, source, data, splits=other, **CLEAN) == "would_move_speakers"
    assert splits(build(source, data, splits=SHARES, seed=1, overwrite=True, **CLEAN)) == after
    assert splits(build(source, data, splits=SHARES, seed=2, overwrite=True, **CLEAN)) != after


def test_a_rebuild_is_refused_only_if_clips_would_change_splits(tmp_path):
    source = speakers(tmp_path / "source", range(5))
    before = splits(data := build(source, tmp_path / "data", splits=SHARES, **CLEAN))
    assert splits(build(source, data, splits=[0.62, 0.19, 0.19], **CLEAN)) == before
    record = json.loads((data / "foice.json").read_text())
    (data / "foice.json").write_text(json.dumps({**record, "shares": None}))
    assert code_of(build, source, data, **CLEAN) == "would_move_speakers"


def test_splits_replace_those_of_the_source_and_keep_copies_together(tmp_path):
    source = tmp_path / "source"
    for split, numbers in (("train", [0]), ("dev", [1]), ("test", range(2, 10))):
        speakers(source / split, numbers)
    write(source / "test/real/s9/copy.wav", noise([0, 0, 0]), 16_000, "wav", "pcm_s16le")
    data = build(source, tmp_path / "data", **CLEAN)
    for seed in range(3):
        placed = splits(build(source, data, splits=SHARES, seed=seed, overwrite=seed > 0, **CLEAN))
        assert placed["s0"] == placed["s9"] and list(placed.values()).count("train") == 6


@pytest.mark.parametrize(("condition", "stores_copies"), [("noisy", True), ("clean", False)])
def test_fitting_leaves_out_audio_that_is_in_a_later_split(tmp_path, condition, stores_copies):
    for split, numbers in (("train", [0, 1, 2]), ("dev", [1, 3]), ("test", [2, 3, 4])):
        speakers(tmp_path / "source" / split, numbers)
        write(tmp_path / "source" / split / "real/silent.flac", np.zeros(4000))
    data = build(tmp_path / "source", tmp_path / "data", conditions=[condition], workers=1)
    if not stores_copies:
        record = json.loads((data / "foice.json").read_text())
        (data / "foice.json").write_text(json.dumps({key: record[key] for key in record.keys() - {"copies"}}))
    dataset = BuiltDataset.open(data)
    kept = {split: {clip.speaker for clip in dataset.clips_for_fitting(split)} for split in dataset.splits}
    assert kept == {"train": {"s0", ""}, "validation": {"s1", ""}, "test": {"s2", "s3", "s4", ""}}
    build(speakers(tmp_path / "source/test", [0]).parent, data, conditions=[condition], workers=1)
    assert code_of(BuiltDataset.open(data).clips_for_fitting, "train") == "nothing_left"
