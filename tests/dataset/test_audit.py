import json

import numpy as np
import pytest
from scipy.signal import butter, sosfilt
from support import waveforms, write

from foice_dataset import SAMPLE, audit, build
from foice_dataset.audio.coding import decode

SHORTCUTS = {
    "padded": lambda clip: np.pad(clip, (6000, 0)),
    "muffled": lambda clip: sosfilt(butter(10, 4000, fs=16_000, output="sos"), clip),
    "quiet": lambda clip: clip / 4,
}


def kinds(source, out, **options):
    findings = audit(build(source, out, conditions=["clean"], workers=1, **options))["findings"]
    return {(finding["generator"], finding["kind"]) for finding in findings}


def test_shortcuts_are_found_and_build_removes_them(tmp_path):
    for index, clip in enumerate(waveforms(count=20)):
        write(tmp_path / f"source/real/{index}.flac", clip)
        for name, change in SHORTCUTS.items():
            write(tmp_path / f"source/fake/{name}/{index}.flac", change(clip))
    found = kinds(tmp_path / "source", tmp_path / "data")
    assert found >= {("padded", "silence"), ("muffled", "bandwidth"), ("quiet", "loudness")}
    assert not found & {("muffled", "silence"), ("quiet", "duration"), ("padded", "bandwidth")}
    mended = kinds(tmp_path / "source", tmp_path / "data", trim_silence=True, normalize_loudness=True)
    assert {kind for _, kind in mended} - {"duplicate"} == {"bandwidth"}


@pytest.mark.parametrize("seed", range(3))
def test_quiet_when_both_classes_come_from_one_corpus(tmp_path, seed):
    paths = sorted(SAMPLE.glob("*/real/*/*.wav"))
    for index, is_fake in enumerate(np.random.default_rng(seed).permutation(len(paths)) % 2):
        write(tmp_path / f"source/{'fake' if is_fake else 'real'}/{index}.flac", decode(paths[index]))
    assert kinds(tmp_path / "source", tmp_path / "data") == set()


def test_leaks(tmp_path, foice):
    first, second = waveforms(count=2)
    write(tmp_path / "source/train/real/anna/1.flac", first)
    write(tmp_path / "source/test/real/anna/2.flac", second)
    write(tmp_path / "source/test/real/bo/3.wav", first, 16_000, "wav", "pcm_s16le")
    data = build(tmp_path / "source", tmp_path / "data", conditions=["clean"], workers=1)
    leak, duplicate = json.loads(foice("audit", data, "--json"))["findings"]
    assert (leak["kind"], duplicate["kind"]) == ("speaker_leak", "duplicate")
    assert "anna" in leak["message"] and "bo/3.wav" in duplicate["message"]
    assert "--splits" in foice("audit", data)
