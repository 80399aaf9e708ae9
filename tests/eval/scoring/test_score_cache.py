"""Stored scores are trusted only while the detector behaves as it did."""

import shutil

import numpy as np
import pytest
from support import ROOT, Loudness, speech, stored

from foice_dataset.support.files import digest
from foice_eval import score
from foice_eval.detectors.behaviour import reference_clips
from foice_eval.detectors.loading import open_detector
from foice_eval.scoring.scorer import Scorer

CHECKED = 3  # two reference clips, and one of them again
RESCORED = 2


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def clips(small_data):
    return stored(small_data, "test", "noisy")[:12]


def scores(detector, clips, **options):
    return np.array(list(Scorer(open_detector(detector), **options).score(clips, len(clips)).scores.values()))


class Vendor(Loudness):
    """Says nothing of what its server does."""

    def __init__(self, change=lambda waveform: 0):
        super().__init__({"vendor": "the same"})
        self.change = change

    def score(self, waveforms, sampling_rate):
        return np.add(super().score(waveforms), [self.change(each) for each in waveforms])


def test_a_second_run_scores_only_a_few_clips_again(clips):
    first, second = Vendor(), Vendor()
    assert (scores(first, clips) == scores(second, clips)).all()
    assert (first.scored, second.scored) == (len(clips) + CHECKED, CHECKED + RESCORED)


def test_a_changed_config_file_is_noticed(tmp_path):
    case = shutil.copytree(ROOT / "tests/cases/stale-cache", tmp_path / "case")
    for bias in (-5, 5, -5):
        (case / "config.json").write_text(f'{{"bias": {bias}}}')
        assert score(f"{case}/net.py:Detector", speech())["results"][0]["score"] == bias


def test_old_scores_are_not_served_beside_new_ones(clips):
    before = scores(Vendor(), clips[6:])
    scores(Vendor(lambda waveform: 1), clips[:6])
    assert scores(Vendor(lambda waveform: 1), clips)[6:] == pytest.approx(before + 1)


def test_a_change_that_spares_the_reference_clips_is_noticed(clips):
    def on_other_audio(waveform):
        return not any(np.array_equal(waveform, each) for each in reference_clips())

    before = scores(Vendor(), clips)
    assert scores(Vendor(on_other_audio), clips) == pytest.approx(before + 1)


@pytest.mark.parametrize("cache", [True, False])
def test_randomness_that_cannot_be_seeded_is_recorded_and_not_cached(clips, tmp_path, cache):
    rng = np.random.default_rng(0)
    detector = open_detector(Vendor(lambda waveform: rng.normal()))
    scores(detector, clips, cache=cache)
    assert detector.is_random and not (tmp_path / "cache").exists()


def test_a_detector_that_fails_on_the_reference_clips_is_not_cached(clips, tmp_path):
    assert len(scores(Vendor(lambda waveform: np.nan if len(waveform) > 80_000 else 0), clips)) == len(clips)
    assert not (tmp_path / "cache").exists()


def test_a_damaged_file_costs_only_the_work(clips, tmp_path):
    before = scores(Vendor(), clips)
    (path,) = (tmp_path / "cache").rglob("*.json")
    path.write_text(path.read_text().replace("7", "2"))
    again = Vendor()
    assert (scores(again, clips) == before).all() and again.scored == len(clips) + CHECKED


def test_the_reference_clips_of_stored_calibrations_never_change():
    assert [digest(each.tobytes()) for each in reference_clips()] == [
        "17758f42f3b5ef65abbe3856",
        "954879c7d670ff8f76c4adfb",
    ]
