import numpy as np
import pytest
from support import waveforms

from foice_dataset import build
from foice_dataset.conditions import condition, denoised, noisy, resolve, rnnoise
from foice_dataset.conditions.rnnoise import spectra
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.files import seed_from

FIRST, SECOND, THIRD = waveforms(count=3)


def with_noise(waveform, snr_db=10):
    return noisy(waveform, np.random.default_rng(0), snr_db)


def sdr_db(reference, output):
    return 10 * np.log10(np.sum(reference**2) / np.sum((reference - output) ** 2))


@pytest.mark.parametrize(
    "waveform",
    [
        with_noise(FIRST),
        with_noise(SECOND[:20_001], snr_db=0),
        with_noise(THIRD / np.abs(THIRD).max()),
        np.concatenate(
            [np.zeros(2000, np.float32), FIRST[:9000], np.zeros(16_000, np.float32), SECOND[:9000]]
        ),
    ],
    ids=["usual", "very noisy", "full scale", "digital silence"],
)
def test_it_is_the_librarys_rnnoise(waveform, monkeypatch):
    monkeypatch.setattr(spectra, "_BLOCK", 50)  # so that these clips have the seams of a long one
    assert sdr_db(rnnoise.by_the_library(waveform), rnnoise.suppress([waveform])[0]) > 35


def test_neighbours_change_no_bit(monkeypatch):
    monkeypatch.setattr(condition, "_GROUP_SAMPLES", 2 * len(FIRST) + len(SECOND))
    clips = [FIRST[:1], FIRST, np.zeros(800, np.float32), SECOND, FIRST[:161], THIRD, FIRST[:9000], SECOND]
    pairs = [(waveform, f"clip {index}") for index, waveform in enumerate(clips)]
    together = list(resolve(["denoised"])[0].apply_all(iter(pairs), seed=3))
    for (waveform, clip_id), output in zip(pairs, together, strict=True):
        assert output.shape == waveform.shape
        assert np.array_equal(output, denoised(waveform, np.random.default_rng(seed_from(clip_id, 3))))
    assert not together[2].any()


def test_a_library_that_hides_its_weights_works_and_its_shards_are_kept_apart(source, tmp_path, monkeypatch):
    def built():
        return BuiltDataset.open(
            build(source, tmp_path / "data", conditions=["denoised"], limit=2, workers=1)
        )

    with monkeypatch.context() as patch:
        patch.setattr(rnnoise, "exports_weights", lambda: False)
        slow = built()
    fast = built()
    assert slow.conditions["denoised"]["denoiser"] == "RNNoise, float32"
    assert fast.conditions["denoised"]["denoiser"] == "RNNoise, int8"
    assert not {shard["contents"] for shard in slow.shards} & {shard["contents"] for shard in fast.shards}


@pytest.mark.parametrize("level", [1, 0.01])
def test_the_spectral_denoiser_removes_the_noise_of_noisy_at_any_level(level):
    speech = level * FIRST
    mixed, output, chained = (
        each.apply(speech, "clip") for each in resolve(["noisy", "denoised_fft", "noisy+denoised_fft"])
    )
    assert sdr_db(speech, output) > sdr_db(speech, mixed) + 4 and np.array_equal(output, chained)


@pytest.mark.parametrize("length", [1, 199, 200, 401, 1234])
def test_the_spectral_denoiser_keeps_any_length_and_silence(length):
    apply = resolve(["denoised_fft"])[0].apply
    assert apply(FIRST[8000 : 8000 + length], "clip").shape == (length,)
    assert np.array_equal(apply(np.zeros(length, np.float32), "clip"), np.zeros(length))
