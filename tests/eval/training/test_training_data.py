import pickle
import shutil
import tracemalloc
from collections import defaultdict

import numpy as np
import pytest
from support import ROOT, stored, write

from foice_dataset import build
from foice_dataset.clips import StoredClip
from foice_dataset.splits import related_groups
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.files import seed_from
from foice_eer_metric import InputError
from foice_eval.training.data import _hold_out, clips_in, read_training_data, threshold_clips
from foice_eval.workflows.finetune import training_settings


def test_the_pools_hold_no_audio_and_give_the_stored_clips(small_data):
    dataset = BuiltDataset.open(small_data)
    settings = training_settings(dataset, "all", "plain", 0, {"conditions": "clean,NOISY"})
    options = (dataset, settings.on, settings)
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
    monkeypatch.setattr("foice_dataset.conditions.condition._GROUP_SAMPLES", 1)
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
            with pytest.raises(InputError) as raised:
                _hold_out(clips)
            assert raised.value.code == "too_few_speakers"


def test_audio_of_a_later_split_is_never_trained_on(tmp_path):
    # Equal numbers are the same audio, under other names and speakers.
    sounds = {
        "train": {"real": [0, 1, 2, 3], "fake/a": [10, 11], "fake/b": [20]},
        "validation": {"real": [1, 4, 5], "fake/a": [12]},
        "test": {"real": [0, 5], "fake/a": [10], "fake/b": [20]},
    }
    for split, kinds in sounds.items():
        for kind, number in [(name, each) for name in kinds for each in kinds[name]]:
            noise = np.random.default_rng(number).normal(0, 0.1, 4000)
            write(tmp_path / "source" / split / kind / f"{split}{number}" / f"{split}-{number}.flac", noise)
    dataset = BuiltDataset.open(
        build(tmp_path / "source", tmp_path / "data", conditions=["clean", "noisy"], workers=1)
    )
    settings = training_settings(dataset, "a", "expert", 0, {"conditions": "noisy"})
    data = read_training_data(dataset, ["a"], settings)

    def speakers(clips):
        return {clip.speaker for clip in clips}

    assert speakers(clips_in(data.train)) == {"train2", "train3", "train11"}
    assert speakers(clips_in(data.validation)) == {"validation1", "validation4", "validation12"}
    real = threshold_clips(dataset, data, 0.05)
    assert len(real) == 8 and speakers(real) == {"train2", "train3", "validation1", "validation4"}
    for generators in (["b"], ["a", "b"]):
        with pytest.raises(InputError) as raised:
            read_training_data(dataset, generators, settings)
        assert raised.value.code == "nothing_left"
