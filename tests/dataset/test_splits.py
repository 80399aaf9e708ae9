from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from foice_dataset.clips import SPLITS, Clip, Span
from foice_dataset.splits import assign_splits, note_weaknesses, related_groups
from foice_eer_metric import InputError

SHARES = (0.6, 0.2, 0.2)


def clips_of(generator, sizes, prefix="s"):
    """Speakers with these numbers of clips, whose file names occur nowhere else."""
    return [
        Clip(f"{generator}-{prefix}{who}-{take}.wav", Path(), generator, f"{prefix}{who}")
        for who, size in enumerate(sizes)
        for take in range(size)
    ]


def fakes_of(real, generator, speaker=lambda row: ""):
    return [Clip(f"{generator}/{clip.id}", Path(), generator, speaker(row)) for row, clip in enumerate(real)]


def counts(clips, generator):
    found = Counter(clip.split for clip in clips if clip.generator == generator)
    return np.array([found[split] for split in SPLITS])


def splits_by(clips, key):
    found = defaultdict(set)
    for clip in clips:
        found[key(clip)].add(clip.split)
    return found


@pytest.mark.parametrize("seed", range(30))
def test_any_seed_keeps_speakers_apart_and_comes_close_to_the_shares(seed):
    rng = np.random.default_rng(seed)
    clips = [
        *clips_of("real", rng.integers(1, 9, 14)),
        *clips_of("foice", rng.integers(1, 6, 10)),  # the voices of real speakers
        *clips_of("speecht5", rng.integers(1, 5, 15), "voice"),
    ]
    placed = assign_splits(clips, SHARES, seed)
    assert all(len(found) == 1 for found in splits_by(placed, lambda clip: clip.speaker).values())
    for generator in ("real", "foice", "speecht5"):
        held = counts(placed, generator)
        assert held / held.sum() == pytest.approx(SHARES, abs=0.06)


def test_the_seed_decides_and_the_order_does_not():
    clips = clips_of("real", [3] * 20)
    assert set(assign_splits(clips, SHARES)) == set(assign_splits(clips[::-1], SHARES))
    assert set(assign_splits(clips, SHARES)) != set(assign_splits(clips, SHARES, seed=1))


@pytest.mark.parametrize(
    ("speakers", "expected"), [(3, [1, 1, 1]), (4, [2, 1, 1]), (5, [3, 1, 1]), (300, [180, 60, 60])]
)
def test_every_split_gets_a_speaker_and_a_fake_follows_its_original(speakers, expected):
    real = clips_of("real", [3] * speakers)
    placed = assign_splits([*real, *fakes_of(real, "foice")], SHARES)
    assert list(counts(placed, "real") / 3) == expected
    assert all(len(found) == 1 for found in splits_by(placed, lambda clip: Path(clip.id).name).values())


@pytest.mark.parametrize("seed", range(3))
def test_voices_that_read_everyones_sentences_do_not_join_all_speakers(seed):
    real = clips_of("real", [4] * 15)
    clips = [*real, *fakes_of(real[:36], "speecht5", lambda row: f"voice{row % 15}")]
    placed = assign_splits([*clips, *fakes_of(real, "piper", lambda row: "one")], SHARES, seed)
    assert list(counts(placed, "real")) == [36, 12, 12] and list(counts(placed, "piper")) == [0, 0, 60]
    assert counts(placed, "speecht5") / 36 == pytest.approx(SHARES, abs=0.03)


def test_a_voice_of_its_own_stays_with_the_speaker_whose_sentences_it_reads():
    real = clips_of("real", [2] * 10)
    placed = assign_splits([*real, *fakes_of(real, "tts", lambda row: f"voice{row // 2}")], SHARES)
    assert [clip.split for clip in placed[:20]] == [clip.split for clip in placed[20:]]


@pytest.mark.parametrize(("sizes", "prefix"), [([9], "s"), ([5, 5], "voice"), ([34, 1, 1], "voice")])
def test_a_generator_that_cannot_be_divided_goes_to_test(sizes, prefix, caplog):
    placed = assign_splits([*clips_of("real", [3] * 10), *clips_of("tts", sizes, prefix)], SHARES)
    assert list(counts(placed, "tts")) == [0, 0, sum(sizes)] and list(counts(placed, "real")) == [18, 6, 6]
    note_weaknesses(placed, SHARES)
    assert len(caplog.messages) == 1 and "tts" in caplog.text


def test_a_generator_never_takes_the_last_real_speaker_of_a_split_to_test():
    placed = assign_splits([*clips_of("real", [3] * 3), *clips_of("tts", [2, 2])], SHARES)
    assert list(counts(placed, "real")) == [3, 3, 3] and counts(placed, "tts")[-1] == 2


def test_too_few_real_speakers_are_refused():
    clips = [*clips_of("real", [5, 5]), *clips_of("tts", [1] * 9, "voice")]
    with pytest.raises(InputError) as error:
        assign_splits(clips, SHARES)
    assert error.value.code == "too_few_speakers"
    assert list(counts(assign_splits(clips, (0.8, 0, 0.2)), "real")) == [5, 0, 5]


@pytest.mark.parametrize("seed", range(10))
def test_known_speakers_stay_and_new_ones_restore_the_shares(seed):
    earlier = assign_splits(clips_of("real", [3] * 4), SHARES, seed)
    placed = assign_splits(
        [*clips_of("real", [3] * 20), *clips_of("tts", [2])], SHARES, seed + 1, earlier=earlier
    )
    assert set(earlier) < set(placed) and list(counts(placed, "real")) == [36, 12, 12]
    assert {clip.split for clip in placed if clip.speaker == "s0"} == {earlier[0].split}


@pytest.mark.parametrize("seed", range(5))
def test_copies_segments_and_possible_originals_stay_together(seed):
    real = clips_of("real", [3] * 20)
    hello = [Clip(f"{who}/hello.wav", Path(), "real", who) for who in ("s3", "s8")]
    segments = [Clip(name, Path("call.wav"), "real", span=Span(at, at + 1)) for at, name in enumerate("ab")]
    clips = [*real, *fakes_of(real, "foice"), *hello, Clip("hello.wav", Path(), "foice"), *segments]
    placed = assign_splits(clips, SHARES, seed, copies=[[real[0].id, real[-1].id]])
    for same in (placed[-5:-2], placed[-2:], [placed[0], placed[59]]):
        assert len({clip.split for clip in same}) == 1


def test_a_file_name_that_every_speaker_has_joins_nobody(caplog):
    real = [Clip(f"s{who}/001.wav", Path(), "real", f"s{who}") for who in range(40)]
    clips = [*real, *(Clip(f"tts/{who}/001.wav", Path(), "tts", f"voice{who}") for who in range(5))]
    assert len(set(related_groups(clips))) == 45
    note_weaknesses(assign_splits(clips, SHARES), SHARES)
    assert len(caplog.messages) == 1 and "tts/0/001.wav" in caplog.text


def test_what_weakens_a_split_is_said(caplog):
    note_weaknesses(assign_splits(clips_of("real", [3] * 10), SHARES), SHARES)
    assert not caplog.messages
    clips = clips_of("real", [9] * 3)
    note_weaknesses(assign_splits([*clips, replace(clips[0], id="x.wav", speaker="")], SHARES), SHARES)
    assert "real has 10 / 9 / 9" in caplog.messages[0] and "x.wav" in caplog.messages[1]
