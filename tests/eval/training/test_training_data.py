import pickle
import shutil
import tracemalloc
from collections import defaultdict

import numpy as np
import pytest
from support import ROOT, stored

from foice_dataset.clips import StoredClip
from foice_dataset.splits import related_groups
from foice_dataset.storage import BuiltDataset, shards
from foice_dataset.support.files import seed_from
from foice_eer_metric import InputError
from foice_eval.training.data import _hold_out, read_training_data


def test_the_pools_hold_no_audio_and_give_the_stored_clips(small_data):
    dataset = BuiltDataset.open(small_data)
    options = (dataset, dataset.generators(), ["clean", "noisy"])
    read_training_data(*options)  # for what it imports
    tracemalloc.start()
    data = read_training_data(*options)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    expected = stored(small_data, "train")
    assert held < sum(len(clip.audio) for clip in expected) / 5
    assert {clip for pool in pickle.loads(pickle.dumps(data.train)).values() for clip in pool} == set(
        expected
    )


def test_audio_is_found_in_every_row_group_and_format(source, tmp_path, monkeypatch, foice):
    monkeypatch.setattr(shards, "_ROW_GROUP_BYTES", 1)
    foice("build", source, "--out", tmp_path / "data", "--conditions", "clean", "--workers", 1)
    for folder in (ROOT / "tests/stored/format-1/data", tmp_path / "data"):
        dataset = BuiltDataset.open(folder)
        clips = list(dataset.clips_on_disk(dataset.shards))
        assert clips == stored(folder)
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(InputError, match="removed or changed while in use"):
        len(clips[0].audio)


def held_by_the_rule(clips):
    """The rule as it is worded, at quadratic cost."""
    groups, generators, held = related_groups(clips), defaultdict(set), set()
    for clip, group in zip(clips, groups, strict=True):
        generators[group].add(clip.generator)
    for group in sorted(generators, key=seed_from):
        classes = {name == "real" for other in held for name in generators[other]}
        adds_class = any((name == "real") not in classes for name in generators[group])
        left = {name for other in generators.keys() - held - {group} for name in generators[other]}
        if generators[group] <= left and (adds_class or len(held) < 0.2 * len(generators)):
            held.add(group)
    return [clip for clip, group in zip(clips, groups, strict=True) if group in held]


@pytest.mark.parametrize("speakers", [0, 3, 12, 40])
def test_holding_out_follows_its_rule(speakers):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        clips = [
            StoredClip(
                id=f"{seed}-{row}",
                audio=b"",
                label=int(generator != "real"),
                generator=str(generator),
                speaker=f"s{rng.integers(speakers)}" if speakers else "",
                condition="clean",
            )
            for row, generator in enumerate(rng.choice(["real", "a", "b"], 40, p=[0.85, 0.1, 0.05]))
        ]
        expected = held_by_the_rule(clips)
        if len({clip.label for clip in expected}) == 2:
            assert _hold_out(clips) == ([clip for clip in clips if clip not in expected], expected)
        else:
            with pytest.raises(InputError, match="too few speakers"):
                _hold_out(clips)
