"""Remake the audio of foice_dataset/sample from Debian's Asterisk prompts.

apt-get download asterisk-core-sounds-{en,fr,it,ru} asterisk-core-sounds-{en,fr,it,ru}-g722
for package in *.deb; do dpkg -x "$package" unpacked; done
python scripts/make_sample.py unpacked
"""

import csv
import gzip
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import onnxruntime
from piper import PiperVoice
from scipy.signal import fftconvolve, firwin

from foice_dataset import SAMPLE
from foice_dataset.audio.coding import RATE, decode, encode, resample
from foice_dataset.audio.waveforms import normalised, trimmed
from foice_dataset.generators.vocoders import griffin_lim, world
from foice_dataset.generators.voices import GENERATORS, piper_files
from foice_dataset.support.files import seed_from

# Language: the speaker, the split, and the eSpeak voice that turns the text into phonemes.
SPEAKERS = {
    "en": ("allison", "train", "en-us"),
    "it": ("carlo", "train", "it"),
    "ru": ("ivrvoice", "validation", "ru"),
    "fr": ("june", "test", "fr"),
}
CLIPS = {"train": 28, "validation": 16, "test": 28}
SECONDS = (1.6, 2.6)


def transcripts(root, language):
    path = root / f"usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
    lines = gzip.decompress(path.read_bytes()).decode("utf-8-sig").splitlines()
    pairs = (line.split(":", 1) for line in lines if ":" in line and not line.startswith(";"))
    return {name.strip(): text.strip() for name, text in pairs if not set(text) & set("[(<")}


def read_g722(path):
    with av.open(str(path), format="g722") as container:
        return np.hstack([frame.to_ndarray()[0] for frame in container.decode()]).astype(np.float32) / 32768


def stored(waveform):
    # Each generator leaves its own amount above G.722's nominal band, which would be a shortcut.
    in_band = fftconvolve(waveform, firwin(255, 7000, fs=RATE), "same").astype(np.float32)
    return encode(normalised(in_band), container="wav", codec="g722")


def with_treble_of(real, waveform):
    """G.722's noise follows the level above 4 kHz, so a brighter voice would seem to have more bandwidth."""

    def bands(clip):
        low = fftconvolve(clip, firwin(255, 4000, fs=RATE), "same")
        return low, clip - low

    (real_low, real_high), (low, high) = bands(real), bands(waveform)
    return (low + high * (real_high.std() / real_low.std()) / (high.std() / low.std())).astype(np.float32)


def versions(real, text, voice, seed):
    """The real clip and its fakes, alike in silence, length and loudness, so that none is a shortcut."""
    spoken = np.concatenate([sentence.audio_float_array for sentence in voice.synthesize(text)])
    # The real clip has been through G.722 once already, so Piper's speech goes through it once more too.
    spoken = decode(stored(resample(spoken, voice.config.sample_rate, RATE)))
    clips = {
        "real": real,
        "fake/world": world(real),
        "fake/griffinlim": griffin_lim(real, seed),
        "fake/piper": with_treble_of(real, spoken),
    }
    clips = {folder: trimmed(clip) for folder, clip in clips.items()}
    length = min(int(SECONDS[1] * RATE), *map(len, clips.values()))
    return {folder: clip[:length] for folder, clip in clips.items()} if length >= SECONDS[0] * RATE else {}


def main(root):
    onnxruntime.set_seed(0)
    voice = PiperVoice.load(*piper_files(GENERATORS["piper"].defaults.model))
    for split in CLIPS:
        shutil.rmtree(SAMPLE / split, ignore_errors=True)
    rows = []
    for language, (speaker, split, phonemes) in SPEAKERS.items():
        voice.config = replace(voice.config, espeak_voice=phonemes)
        (folder,) = (root / "usr/share/asterisk/sounds").glob(f"{language}_*")
        texts = transcripts(root, language)
        short = [
            path
            for path in folder.glob("*.g722")
            if path.stem in texts and 8000 < path.stat().st_size < 40_000
        ]
        made = 0
        for path in sorted(short, key=lambda path: seed_from(language, path.stem)):
            real, name = read_g722(path), f"{speaker}/{language}-{path.stem}.wav"
            if made == CLIPS[split] or len(real) < SECONDS[0] * RATE or not texts[path.stem]:
                continue
            if clips := versions(real, texts[path.stem], voice, seed_from(name)):
                made += 1
                rows.append((f"{split}/real/{name}", texts[path.stem]))
            for kind, clip in clips.items():
                (SAMPLE / split / kind / speaker).mkdir(parents=True, exist_ok=True)
                (SAMPLE / split / kind / name).write_bytes(stored(clip))
    with (SAMPLE / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("file_name", "text"), *sorted(rows)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
