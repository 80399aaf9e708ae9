import json
import shutil

import numpy as np
import pytest
from scipy.signal import butter, sosfilt
from support import waveforms, write

from foice_dataset import SAMPLE, audit, build
from foice_dataset.auditing import shortcuts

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
    fixed = kinds(tmp_path / "source", tmp_path / "data", trim_silence=True, normalize_loudness=True)
    assert {kind for _, kind in fixed} - {"duplicate"} == {"bandwidth"}


@pytest.mark.parametrize("seed", range(3))
def test_quiet_when_both_classes_come_from_one_corpus(tmp_path, seed):
    paths = sorted(SAMPLE.glob("*/real/*/*.wav"))
    for index, is_fake in enumerate(np.random.default_rng(seed).permutation(len(paths)) % 2):
        (folder := tmp_path / "source" / ("fake" if is_fake else "real")).mkdir(parents=True, exist_ok=True)
        shutil.copy(paths[index], folder / f"{index}.wav")
    assert kinds(tmp_path / "source", tmp_path / "data") == set()


def test_each_generator_is_also_set_against_its_own_corpus(tmp_path, foice):
    """The studio is louder than the street. Only `quiet` differs from the real clips of its own corpus."""
    kinds = [("real", "studio", 1, 12), ("real", "street", 0.2, 60), ("faithful", "studio", 1, 12)]
    kinds += [("quiet", "studio", 0.025, 12), ("stray", "web", 0.025, 12)]
    lines, clips = ["file_name,label,generator,corpus"], waveforms(count=12)
    for generator, corpus, gain, count in kinds:
        for index in range(count):
            name = f"{corpus}-{generator}-{index}.flac"
            write(tmp_path / name, np.roll(clips[index % 12][:12_000], len(lines)) * gain)
            lines.append(f"{name},{'real' if generator == 'real' else 'fake'},{generator},{corpus}")
    (tmp_path / "clips.csv").write_text("\n".join(lines))
    data = build(tmp_path / "clips.csv", tmp_path / "data", conditions=["clean"], workers=1)
    result = audit(data)
    loudness = [finding for finding in result["findings"] if finding["cue"] == "loudness"]
    assert [(each["generator"], each.get("corpus"), each.get("in_own_corpus")) for each in loudness] == [
        ("faithful", None, "absent"),
        ("quiet", None, "present"),
        ("stray", None, "unknown"),
        ("quiet", "studio", None),
    ]
    assert [each["comparison"] for each in loudness] == ["all_real"] * 3 + ["own_corpus"]
    assert "other corpora's real clips cause this" in loudness[0]["message"]
    assert loudness[-1]["median_real"] - loudness[-1]["median_fake"] == pytest.approx(32, abs=0.5)
    (studio,) = result["cue_eer_by_corpus"].values()
    assert (studio["faithful"]["loudness"], studio["quiet"]["loudness"]) == (pytest.approx(0.5), 0)
    output = foice("audit", data)
    assert output.count("Loudness alone") == 1 and "caused by the other corpora: faithful" in output


def test_leaks(tmp_path, foice):
    first, second = waveforms(count=2)
    write(tmp_path / "source/train/real/anna/1.flac", first)
    write(tmp_path / "source/test/real/anna/2.flac", second)
    write(tmp_path / "source/test/real/bo/3.wav", first, 16_000, "wav", "pcm_s16le")
    write(tmp_path / "source/test/real/bo/4.flac", second)
    write(tmp_path / "source/train/fake/5.flac", first)
    for name in "67":
        write(tmp_path / f"source/test/real/bo/{name}.flac", np.zeros(8000))
    data = build(tmp_path / "source", tmp_path / "data", conditions=["noisy"], workers=1)
    findings = json.loads(foice("audit", data, "--json"))["findings"]
    assert [
        (each["kind"], each["code"], each["between_splits"], each["data"]["count"]) for each in findings
    ] == [
        ("speaker_leak", "speaker_leak", True, 1),
        ("duplicate", "copies_between_splits", True, 1),
        ("duplicate", "copies_in_both_classes", False, 1),
        ("duplicate", "copies_within_split", False, 1),
    ]
    assert findings[-1]["data"]["examples"] == ["test/real/anna/2.flac = test/real/bo/4.flac"]
    assert "--splits" in foice("audit", data)


@pytest.mark.parametrize("last_block", [1, 300, 2560])
def test_a_long_clip_is_measured_in_blocks_as_if_whole(monkeypatch, last_block):
    muffled = np.float32(SHORTCUTS["muffled"](waveforms()[0][:16_000]))
    clip = np.pad(muffled, (3000, 9 * 2560 + last_block - 19_000))
    monkeypatch.setattr(shortcuts, "_BLOCK", 2560)
    blocks = list(shortcuts._blocks(np.array_split(clip, 7)))
    assert list(map(len, blocks)) == [2560] * 9 + [last_block]
    assert shortcuts._measure_cues(blocks) == pytest.approx(shortcuts._measure_cues([clip]), abs=1e-6)
