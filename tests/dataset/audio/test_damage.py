import io
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from scipy.io import wavfile
from support import stored, waveforms, write

import foice_dataset
from foice_dataset import audit, build
from foice_dataset.audio import RATE, UnreadableAudio, decode, encode, resample
from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError

CLEAN = {"conditions": ["clean"], "workers": 1}
SPEECH = np.concatenate(waveforms(count=2))


def reasons(source):
    found = []
    decode(source, warn=found.append)
    return found


def encoded(container, codec, rate, waveform=SPEECH, muxing=None, coding=None):
    frame = av.AudioFrame.from_ndarray(resample(waveform, RATE, rate)[None], "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    file = io.BytesIO()
    with av.open(file, "w", container, options=muxing) as output:
        track = output.add_stream(codec, rate, coding, layout="mono")
        output.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


def wav(samples):
    file = io.BytesIO()
    wavfile.write(file, RATE, samples)
    return file.getvalue()


@pytest.mark.parametrize(
    ("container", "codec", "rate"),
    [
        ("wav", "pcm_s16le", 16_000),
        ("wav", "pcm_f32le", 44_100),
        ("wav", "pcm_mulaw", 8000),
        ("wav", "adpcm_ima_wav", 8000),
        ("aiff", "pcm_s16be", 22_050),
        ("mp3", "libmp3lame", 8000),
        ("mp3", "libmp3lame", 44_100),
        ("webm", "libopus", 48_000),
    ],
)
def test_a_file_that_was_cut_short_is_named_and_a_whole_one_is_not(container, codec, rate):
    whole = encoded(container, codec, rate)
    assert reasons(whole) == []
    (reason,) = reasons(whole[: len(whole) // 16 * 8 + 4])
    assert f"its header states {len(SPEECH) // RATE}." in reason


@pytest.mark.parametrize("codec", ["libopus", "flac"])
def test_an_ogg_file_that_was_cut_short_is_named(codec):
    whole = encoded("ogg", codec, 16_000)
    assert reasons(whole) == reasons(whole + b"TAG" + bytes(125)) == []
    last_page = whole.rindex(b"OggS")
    for end in (len(whole) * 2 // 3, last_page, last_page + 3, last_page + 20, len(whole) - 1):
        assert "no end mark" in reasons(whole[:end])[-1]


def test_a_flac_file_with_a_hole_is_named():
    whole = encode(SPEECH)
    middle = len(whole) // 2
    assert reasons(whole) == []
    assert "header states" in reasons(whole[:middle] + bytes(4096) + whole[middle + 4096 :])[0]


def test_healthy_files_raise_no_alarm():
    late = np.pad(SPEECH, (3 * RATE, 0))  # so that the first frames' bit rate says nothing of the length
    variable = {"flags": "+qscale", "global_quality": "236"}
    piped = wav(np.int16(SPEECH * 32767))
    for file in (
        encoded("mp3", "libmp3lame", 44_100, late, {"write_xing": "0"}, variable),
        encoded("mp3", "libmp3lame", 44_100, late, None, variable),
        encoded("adts", "aac", 16_000, late),
        encoded("ipod", "aac", 8000),
        encoded("mp4", "aac", 44_100),
        encoded("ogg", "libopus", 16_000),
        encoded("webm", "libopus", 48_000, muxing={"live": "1"}),
        piped[:40] + b"\xff" * 4 + piped[44:],
        wav(np.stack([SPEECH, np.zeros_like(SPEECH)], axis=1)),
        wav(np.stack([SPEECH, SPEECH[::-1]], axis=1)),
        wav(SPEECH / 50),
    ):
        assert reasons(file) == []


def test_real_corpora_raise_no_alarm(shared):
    paths = [
        *(shared / "data/asvspoof2021").glob("*.flac"),
        *sorted(shared.glob("data/zoo/*/*/*/*.flac"))[::40],
    ]
    assert len(paths) > 20 and [path for path in paths if reasons(path)] == []


def test_doubtful_clips_are_kept_named_and_recorded(source, tmp_path, caplog):
    (source / "real/cancels.wav").write_bytes(wav(np.stack([SPEECH, -SPEECH], axis=1)))
    (source / "real/cut.wav").write_bytes(wav(SPEECH)[:100_002])
    write(source / "real/short.flac", SPEECH[8000:8800])
    write(source / "real/silent.flac", np.zeros(RATE))
    write(source / "real/tick.flac", np.pad(SPEECH[8000:8800], RATE))
    expected = {
        "real/cancels.wav": "channels cancel",
        "real/cut.wav": "decodes to 1.56 s",
        "real/short.flac": "too short to judge",
        "real/silent.flac": "it is silent",
        "real/tick.flac": "once trimmed",
    }
    for _ in ("built", "reused"):
        dataset = BuiltDataset.open(build(source, tmp_path / "data", trim_silence=True, **CLEAN))
        output = caplog.text
        caplog.clear()
        assert [each["id"] for each in dataset.warnings] == list(expected)
        assert all(expected[each["id"]] in each["reason"] for each in dataset.warnings)
        assert all(f"Kept {clip_id}" in output for clip_id in expected)
    assert len(stored(dataset.folder)) == 11


def test_raw_gsm_voicemail_decodes(tmp_path):
    path = Path(__file__).with_name("voicemail.gsm")  # the sample's first second, as libsndfile encodes it
    assert np.corrcoef(decode(path), SPEECH[:RATE])[0, 1] > 0.9 and reasons(path) == []
    assert np.array_equal(decode(path.read_bytes()), decode(path))
    (tmp_path / "letter.gsm").write_text("Dear reader" * 300)
    with pytest.raises(UnreadableAudio):
        decode(tmp_path / "letter.gsm")


def test_loops_of_links(source, tmp_path, foice):
    for loop in (tmp_path / "loop", source / "real/a.wav"):
        loop.symlink_to(loop)
    (source / "real/june/back").symlink_to(source)
    options = ["--conditions", "noisy", "--workers", 1]
    foice("build", source, "--out", tmp_path / "data", "--noise", source / "real", *options)
    dataset = BuiltDataset.open(tmp_path / "data")
    assert [clip["id"] for clip in dataset.skipped] == ["real/a.wav"] and len(stored(dataset.folder)) == 6
    loop = tmp_path / "loop"
    for arguments in (
        ["build", loop, "--out", tmp_path / "other"],
        ["build", source, "--out", loop],
        ["build", source, "--out", tmp_path / "other", "--protocol", loop],
        ["build", source, "--out", tmp_path / "other", "--noise", loop],
        ["synthesize", "griffinlim", loop],
        ["audit", loop],
    ):
        assert str(loop) in foice(*arguments, fails=1)
    with pytest.raises(InputError, match="loop"):
        foice_dataset.load("clean", loop)


def test_an_out_that_is_a_pattern_gets_a_warning(source, tmp_path, caplog):
    build(source, tmp_path / "data (v2)", **CLEAN)
    assert "pattern" not in caplog.text.replace(str(tmp_path), "")
    data = build(source, tmp_path / "data [v2]", **CLEAN)
    assert "'data [v2]' as a pattern" in caplog.text
    assert len(foice_dataset.load("clean", data, "test")) == 6


def test_a_damaged_or_unwritable_cache_is_passed_over(source, tmp_path, monkeypatch, caplog):
    cache = tmp_path / "cache"
    monkeypatch.setenv("FOICE_CACHE", str(cache))
    data = build(source, tmp_path / "data", **CLEAN)

    def results():
        return audit(data), list(foice_dataset.load("clean", source, "test", workers=1)["id"])

    expected = results()
    for damage in ("{", "[]"):
        for path in filter(Path.is_file, cache.rglob("*")):
            path.write_text(damage)
        assert results() == expected and "damaged cache" in caplog.text
    shutil.rmtree(cache)
    cache.touch()  # unlike a mode, this stops root too
    assert results() == expected and caplog.text.count("Cannot write to the cache") == 2


def test_the_loading_script_names_a_damaged_shard(source, tmp_path):
    (source / "real/june").rename(source / "real/july")  # rows that no other test has left in the cache
    dataset = BuiltDataset.open(build(source, tmp_path / "data", **CLEAN))
    path = dataset.folder / dataset.shards[0]["file"]
    path.write_bytes(path.read_bytes().replace(b"july", b"juli"))
    with pytest.raises(InputError, match="damaged"):
        foice_dataset.load("clean", dataset.folder)
