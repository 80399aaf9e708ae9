"""False alarms and splices found in whole calls, with calibration for 5% on short clips alone.

python benchmarks/calls.py DATA WORK simulated|probe [--music FOLDER]

The first folder holds `librispeech`, `zoo` and `noise`. Half of the LibriSpeech speakers calibrate, and the
calls are joined from the others. The fakes are YourTTS. Scores are cached, so a second run resumes.
"""

import argparse
import wave
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import peak_megabytes

from foice_dataset import build
from foice_dataset.audio import RATE, audio_files, decode, encode, normalised, resample, to_pcm16
from foice_dataset.conditions import telephone
from foice_dataset.support.files import digest
from foice_eval import calibrate, finetune, load_detector, score

CALLS = {10: 200, 60: 100, 600: 24}  # how many real ones, by their length in seconds
SPLICED_CALLS, SPLICED_SECONDS, SPLICE_SECONDS = 60, 120, 10
FLAGGED = ("fake", "partly fake")
GENERATOR, ENCODER = "yourtts", "openai/whisper-tiny"
OFFSET = 0.002  # of the waveform, for one unit of the simulated score
SEPARATION = 5  # between simulated real and fake windows, in standard deviations


class Simulated:
    """Reads a level that is hidden in the waveform's offset, and adds as much noise again.

    Real windows are standard normal, and half of their variance is the speaker's.
    """

    output = "log_odds"
    provenance = {"weights": "simulated"}  # noqa: RUF012

    def score(self, waveforms, sampling_rate):
        noise = [np.random.default_rng(int(digest(each.tobytes()), 16)).normal() for each in waveforms]
        return [each.mean() / OFFSET + own * 0.5**0.5 for each, own in zip(waveforms, noise, strict=True)]


class Voices:
    """The clips of one split. For the simulated detector, each draw is a speaker with a level of its own."""

    def __init__(self, data, split, is_simulated):
        libri = pd.read_csv(data / "librispeech/metadata.csv")
        speakers = sorted(set(libri.speaker))[split == "test" :: 2]
        zoo = pd.read_csv(data / "zoo/metadata.csv").query("generator == @GENERATOR and split == @split")
        self.real = [read(data / "librispeech", libri[libri.speaker == each]) for each in speakers]
        self.fake = read(data / "zoo", zoo)
        self.is_simulated = is_simulated

    def speaker(self, clips, rng, shift=0):
        level = (rng.normal() * 0.5**0.5 + shift) * OFFSET * self.is_simulated
        return [clip + np.float32(level) for clip in clips]

    def turns(self, rng):
        """One real speaker's clips, without end."""
        clips = self.speaker(self.real[rng.integers(len(self.real))], rng)
        while True:
            yield from (clips[index] for index in rng.permutation(len(clips)))

    def splice(self, rng):
        clips = self.speaker([self.fake[index] for index in rng.permutation(len(self.fake))], rng, SEPARATION)
        return np.concatenate(clips)[: SPLICE_SECONDS * RATE]


def read(folder, rows):
    return [normalised(clip - clip.mean()) for clip in (decode(folder / name) for name in rows.file_name)]


def make_detector(data, work, is_simulated):
    if is_simulated:
        return f"{__file__}:Simulated"
    zoo = pd.read_csv(data / "zoo/metadata.csv").query("split == 'train'")
    zoo = zoo[(zoo.label == "real") | (zoo.generator == GENERATOR)]
    (work / "zoo").mkdir(exist_ok=True)
    zoo.assign(file_name=[data / "zoo" / name for name in zoo.file_name]).to_csv(
        work / "zoo/clips.csv", index=False
    )
    conditions = ["clean", "telephone"]
    training = build(work / "zoo/clips.csv", work / "training", conditions=conditions, workers=1)
    return finetune(ENCODER, training, work / "probe", on=GENERATOR, method="probe", conditions=conditions)


def make_validation(voices, work):
    rng = np.random.default_rng(0)
    groups = {f"real/{number}": voices.speaker(own, rng) for number, own in enumerate(voices.real)}
    for number, clip in enumerate(voices.fake):
        groups[f"fake/{GENERATOR}/f{number}"] = voices.speaker([clip], rng, SEPARATION)
    for name, clips in groups.items():
        (folder := work / "source/validation" / name).mkdir(parents=True, exist_ok=True)
        for number, clip in enumerate(clips):
            (folder / f"{number}.flac").write_bytes(encode(clip))
    return build(work / "source", work / "data", conditions=["clean", "telephone"], workers=1)


def make_call(voices, music, seconds, rng, is_stereo):
    """Two speakers take turns, with pauses and now and then hold music."""
    call, parties = (
        np.zeros((1 + is_stereo, (seconds + 30) * RATE), np.float32),
        [voices.turns(rng) for _ in "ab"],
    )
    position, turn = 0, 0
    while position < seconds * RATE:
        part = next(parties[turn % 2])
        if turn and rng.random() < 0.1:
            tune = music[rng.integers(len(music))]
            part = tune[rng.integers(len(tune) - 10 * RATE) :][: 10 * RATE]
        call[turn % len(call), position : position + len(part)] = part
        position, turn = position + len(part) + int(rng.uniform(0.2, 2) * RATE), turn + 1
    return call[:, : seconds * RATE]


def write_call(path, call, is_narrow):
    if is_narrow:
        call = np.array([resample(telephone(channel, None), RATE, 8000) for channel in call])
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(call), 2, 8000 if is_narrow else RATE, 0, "NONE", ""))
        file.writeframes(to_pcm16(call).T.tobytes())
    return path


def judge_calls(detector, voices, music, seconds, count, is_spliced=False):
    """A quarter each are mono and stereo, at 16 and 8 kHz. Gives each verdict, with the splice's place."""
    places = []
    with TemporaryDirectory() as folder:
        for number in range(count):
            rng = np.random.default_rng([seconds, number])
            call = make_call(voices, music, seconds, rng, number % 2)
            channel, start = rng.integers(len(call)), rng.integers(seconds - SPLICE_SECONDS + 1)
            if is_spliced:
                call[channel, start * RATE : (start + SPLICE_SECONDS) * RATE] = voices.splice(rng)
            places.append((channel + 1 if number % 2 else None, start))
            write_call(Path(folder, f"{number:03}.wav"), call, number % 4 >= 2)
        return list(zip(score(detector, folder)["results"], places, strict=True))


def is_found(result, channel, start):
    """On the right channel, and with more of the flagged time inside the splice than outside."""
    end = start + SPLICE_SECONDS
    inside = sum(max(0, min(end, last) - max(start, first)) for first, last in result["fake_spans"])
    return (
        result["verdict"] in FLAGGED and result["channel"] == channel and inside > result["fake_seconds"] / 2
    )


def tones(seconds=30):
    """A test tone, a dial tone, key presses, and a tune of chords."""
    time = np.arange(seconds * RATE) / RATE
    notes = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 7, 9], 2 * seconds).repeat(RATE // 2) / 12)

    def sines(*frequencies):
        return sum(np.sin(2 * np.pi * each * time) for each in frequencies)

    tune = sines(notes, 1.25 * notes, 1.5 * notes, 2 * notes) * np.exp(-4 * (time % 0.5))
    sounds = [sines(1000), sines(350, 440), sines(697, 1209) * (time % 0.4 < 0.2), tune]
    return [normalised(each.astype(np.float32)) for each in sounds]


def main(data, work, detector, music):
    work, is_simulated = work.resolve() / detector, detector == "simulated"
    work.mkdir(parents=True, exist_ok=True)
    tunes = [normalised(decode(file)) for file in audio_files(music)] if music else tones()[-1:]
    validation = make_validation(Voices(data, "validation", is_simulated), work)
    source = make_detector(data.resolve(), work, is_simulated)
    model = load_detector(
        calibrate(source, validation, work / "model", false_alarm_rate=0.05, overwrite=True)
    )
    print(f"Calibrated on {model.calibration['n_real']} clips: {model.calibration['errors']}", flush=True)

    voices = Voices(data, "test", is_simulated)
    spliced = judge_calls(model, voices, tunes, SPLICED_SECONDS, SPLICED_CALLS, is_spliced=True)
    found = [is_found(result, *place) for result, place in spliced]
    narrow = sum(found[2::4] + found[3::4])
    print(f"Splices found: {sum(found)} of {len(found)}, of which {narrow} at 8 kHz", flush=True)
    for seconds, count in CALLS.items():
        judged = judge_calls(model, voices, tunes, seconds, count)
        verdicts = Counter(result["verdict"] for result, _ in judged)
        flagged = sum(verdicts[each] for each in FLAGGED)
        print(f"Real calls of {seconds} s flagged: {flagged} of {count}", dict(verdicts), flush=True)
    sounds = [
        write_call(work / f"sounds/{number}.wav", each[None], False)
        for number, each in enumerate([*tones(), *tunes])
    ]
    verdicts = Counter(each["verdict"] for each in score(model, [data / "noise", *sounds])["results"])
    print(f"Noise, music and tones: {dict(verdicts)}", flush=True)
    for minutes in (1, 60) if is_simulated else ():
        call = make_call(voices, tunes, 60 * minutes, np.random.default_rng(0), is_stereo=False)
        path = write_call(work / "long.wav", call, is_narrow=False)
        peak = peak_megabytes("-m", "foice_eval", "score", work / "model", path, "--no-cache")
        print(f"Memory for a call of {minutes} min: {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("detector", choices=["simulated", "probe"])
    parser.add_argument("--music", type=Path, help="A folder of hold music. By default a synthetic tune.")
    main(**vars(parser.parse_args()))
