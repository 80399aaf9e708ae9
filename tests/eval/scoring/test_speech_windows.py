import tracemalloc

import numpy as np
import pytest
from support import Loudness, python, speech, waveforms, write

from foice_dataset.audio import RATE, audio_files, decode
from foice_eval import score_recording
from foice_eval.scoring.speech import Speech, find_speech, speech_windows
from foice_eval.scoring.windows import windows

TIME = np.arange(6 * RATE) / RATE
SOUNDS = {
    "silence": 0 * TIME,
    "noise": np.random.default_rng(0).normal(0, 0.1, len(TIME)),
    "tone": 0.3 * np.sin(2 * np.pi * 440 * TIME),
    "chords": 0.1
    * sum(np.sin(2 * np.pi * note * (1 + TIME // 1 % 3 / 8) * TIME) for note in (262, 330, 392)),
}


def speech_in(*channels):
    return find_speech([np.array(channels, np.float32)])[0]


@pytest.mark.parametrize("seed", range(20))
def test_windows_cover_everything_however_it_arrives(seed):
    rng = np.random.default_rng(seed)
    samples, length = np.arange(rng.integers(1, 200), dtype=np.float32), rng.integers(1, 50)
    found = list(windows(np.split(samples, np.sort(rng.integers(0, len(samples), 5))), length))
    assert len(found) == -(-len(samples) // length)
    assert all(np.array_equal(own, samples[start : start + length]) for start, own in found)
    assert set(np.concatenate([own for _, own in found])) == set(samples)


def test_a_window_is_located_in_the_recording_across_what_was_cut():
    found = Speech([(1.0, 3.0), (10.0, 14.0)], 6.0)
    kept = np.concatenate(list(found.cut([np.arange(150, dtype=np.float32)], 10)))
    assert kept.tolist() == [*range(10, 30), *range(100, 140)]
    assert (found.locate(1, 5), found.locate(2, 6)) == ([(2, 3), (10, 13)], [(10, 14)])


@pytest.mark.parametrize("sound", SOUNDS.values(), ids=SOUNDS)
def test_other_sounds_are_cut_out_from_between_sentences(sound):
    first, second = waveforms(count=2)
    (found,) = speech_in(np.concatenate([first, sound, second])).values()
    start, end = len(first) / RATE, (len(first) + len(sound)) / RATE
    assert not any(first < end - 0.4 and last > start + 0.7 for first, last in found.spans)
    assert found.seconds > 0.8 * (len(first) + len(second)) / RATE
    assert speech_windows(sound.astype(np.float32)) == []


def test_recorded_noise_is_not_speech(shared):
    assert not any(speech_windows(decode(path)) for path in audio_files(shared / "data/noise"))


@pytest.mark.parametrize("gain", [1, 0.01])
def test_a_sentence_is_scored_whole_however_quiet(gain):
    clip = waveforms()[0] * np.float32(gain)
    (window,) = speech_windows(clip)
    assert np.array_equal(window, clip)


def test_copies_of_a_channel_are_one_and_an_echo_is_not_speech():
    first, second = (np.resize(each, 2 * RATE) for each in waveforms(count=2))
    assert list(speech_in(first, -0.5 * first)) == [0]
    assert list(speech_in(first, second, first)) == [0, 1]
    left, right = np.pad(first, (0, 3 * RATE)), np.pad(second, (3 * RATE, 0))
    found = speech_in(left + 0.05 * right, right + 0.05 * left)
    assert found[0].spans[-1][1] < 3 and found[1].spans[0][0] > 2


def test_memory_does_not_grow_with_length(tmp_path):
    sentences, peaks = np.concatenate(waveforms(count=10)), []
    score_recording(Loudness(), speech()[0])
    for seconds in (60, 240):
        path = write(tmp_path / "call.flac", np.resize(sentences, seconds * RATE))
        tracemalloc.start()
        score_recording(Loudness(), path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 60 * RATE * 4  # a third of the added samples


def test_a_numpy_detector_is_judged_without_torch():
    program = f"""
import sys, foice_eval
class Real:
    def score(self, waveforms, sampling_rate):
        return [-5] * len(waveforms)
print(foice_eval.score(Real(), {str(speech()[0])!r})["results"][0]["verdict"], "torch" in sys.modules)
"""
    assert python("-c", program).split() == ["real", "False"]
