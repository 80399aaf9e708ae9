import io

import av
import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import correlate, resample_poly, welch
from support import waveforms, write

from foice_dataset.audio import RATE, UnreadableAudio, audio_files, decode, encode, stream_channels
from foice_dataset.conditions import CONDITIONS, resolve
from foice_eer_metric import InputError

SPEECH = waveforms(count=4)


def si_sdr(estimate, target):
    scaled = target * (estimate @ target) / (target @ target)
    return 10 * np.log10(scaled @ scaled / np.sum((estimate - scaled) ** 2))


def lag(first, second):
    return correlate(first, second).argmax() - (len(second) - 1)


def applied(name, waveform, clip_id="clip", **options):
    return resolve([name], **options)[0].apply(waveform, clip_id)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "layout"),
    [
        ("wav", "pcm_u8", 22_050, "mono"),
        ("wav", "pcm_s24le", 48_000, "5.1"),
        ("wav", "pcm_f64le", 96_000, "7.1"),
        ("flac", "flac", 44_100, "stereo"),
        ("mp3", "libmp3lame", 44_100, "stereo"),
        ("ogg", "vorbis", 44_100, "stereo"),
        ("opus", "libopus", 48_000, "mono"),
        ("ipod", "aac", 44_100, "stereo"),
        ("mp4", "aac", 32_000, "mono"),
        ("webm", "libopus", 48_000, "stereo"),
    ],
)
def test_any_format_gives_the_same_speech_at_the_same_level(container, codec, rate, layout):
    channels = av.AudioLayout(layout).nb_channels
    samples = np.repeat(resample_poly(SPEECH[0], rate, RATE), channels).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", layout)
    frame.sample_rate, frame.pts = rate, 0
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        track = output.add_stream(codec, rate, {"strict": "experimental"}, layout=layout)
        output.mux([*track.encode(frame), *track.encode(None)])
    decoded = decode(file.getvalue())
    assert decoded.dtype == np.float32 and abs(len(decoded) - len(SPEECH[0])) < 0.07 * RATE
    assert decoded.std() == pytest.approx(SPEECH[0].std(), rel=0.08)
    assert correlate(decoded, SPEECH[0]).max() > 0.9 * (SPEECH[0] @ SPEECH[0])


def test_stored_audio_is_lossless():
    assert np.array_equal(decode(encode(SPEECH[0])), SPEECH[0])


def test_files_that_libsndfile_cannot_read_decode_whole(shared):
    paths = list((shared / "data/asvspoof2021").glob("*.flac"))
    # STREAMINFO ends with 36 bits that count the samples.
    declared = [int.from_bytes(path.read_bytes()[21:26]) % 2**36 for path in paths]
    assert len(paths) == 4 and [len(decode(path)) for path in paths] == declared


def test_unreadable_files_give_their_reason(tmp_path):
    wavfile.write(tmp_path / "nan.wav", RATE, np.full(800, np.nan, np.float32))
    wavfile.write(tmp_path / "header.wav", RATE, np.zeros(0, np.int16))
    cases = [(b"", "empty"), (b"Dear reader", "not audio"), (tmp_path / "nan.wav", "NaN")]
    for source, reason in [
        *cases,
        (tmp_path / "header.wav", "no samples"),
        (tmp_path / "x", "cannot be opened"),
    ]:
        with pytest.raises(UnreadableAudio, match=reason):
            decode(source)
    with pytest.raises(UnreadableAudio, match="limit of 1 s"):
        decode(encode(SPEECH[0]), max_seconds=1)


@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile other.flac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:2,\nother.flac\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_never_opens_another_file(tmp_path, monkeypatch, script):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "other.flac", SPEECH[0])
    (tmp_path / "upload.m3u8").write_text(script)
    with pytest.raises(UnreadableAudio):
        decode(tmp_path / "upload.m3u8")


@pytest.mark.parametrize("name", CONDITIONS)
def test_every_condition_keeps_length_and_timing_and_survives_the_edges(name):
    for waveform in (np.zeros(RATE, np.float32), SPEECH[0][4000:4800], SPEECH[0][:1], np.sign(SPEECH[0])):
        result = applied(name, waveform)
        assert result.shape == waveform.shape and np.abs(result).max() <= 1
    result = applied(name, SPEECH[0])
    assert np.array_equal(result, applied(name, SPEECH[0]))
    assert np.array_equal(result, SPEECH[0]) == (name == "clean")
    assert name == "reverb" or abs(lag(result, SPEECH[0])) <= 1


@pytest.mark.parametrize("snr_db", [-5, 10, 30])
@pytest.mark.parametrize("recorded", [False, True])
def test_the_snr_is_met_in_the_stored_audio(tmp_path, snr_db, recorded):
    # Mostly digital silence, as many noise recordings are.
    write(tmp_path / "tick.flac", np.pad(np.random.default_rng(0).normal(0, 0.1, 900), (0, 9 * RATE)))
    for index, waveform in enumerate(SPEECH):
        quiet = waveform / 8 if recorded else waveform
        noisy = decode(
            encode(
                applied("noisy", quiet, str(index), snrs_db=[snr_db], noise=tmp_path if recorded else None)
            )
        )
        assert 10 * np.log10(quiet @ quiet / np.sum((noisy - quiet) ** 2)) == pytest.approx(snr_db, abs=0.1)


def test_a_loud_mixture_is_turned_down_whole():
    loud = SPEECH[0] / np.abs(SPEECH[0]).max()
    noisy, reference = (applied("noisy", loud * gain, snrs_db=[0]) for gain in (1, 0.1))
    assert np.abs(noisy).max() <= 0.991 and si_sdr(noisy, reference) > 80


def test_noise_follows_the_clip_id():
    assert not np.array_equal(applied("noisy", SPEECH[0], "a"), applied("noisy", SPEECH[0], "b"))


def test_denoising_raises_si_sdr_and_leaves_no_lag():
    for waveform in SPEECH:
        noisy, denoised = (applied(name, waveform, snrs_db=[5]) for name in ("noisy", "denoised"))
        assert si_sdr(denoised, waveform) > si_sdr(noisy, waveform) + 2
        assert lag(denoised, waveform) == 0


def test_the_telephone_stops_at_4_khz():
    frequencies, density = welch(applied("telephone", SPEECH[0]), RATE)
    assert density[frequencies > 4300].sum() < 1e-6 * density.sum()


def test_bad_conditions():
    def broken(waveform, rng):
        return waveform * np.nan

    with pytest.raises(InputError, match="broken gave NaN"):
        applied(broken, SPEECH[0])
    with pytest.raises(InputError, match="expected clean, noisy"):
        resolve(["loud"])


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_each_channel_streams_as_it_would_alone(rate):
    def wav(samples):
        file = io.BytesIO()
        wavfile.write(file, rate, samples)
        return file.getvalue()

    left, faults = waveforms()[0], []
    both = np.hstack(list(stream_channels(wav(np.stack([left, -left], axis=1)), warn=faults.append)))
    assert np.array_equal(both, [decode(wav(left)), decode(wav(-left))]) and not faults


def test_documents_archives_and_models_are_not_listed(tmp_path):
    audio = ["a.gz.wav", "clip", "clip.odd", "readme.wav"]
    others = ["README.rtf", "LICENSE.de", "all.tar.gz", "all.tar.gz.aa", "all.z01", "best.CKPT", "wav.scp"]
    for name in (*audio, *others):
        (tmp_path / name).touch()
    assert [path.name for path in audio_files(tmp_path)] == audio
