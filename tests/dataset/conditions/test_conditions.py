import doctest
import inspect

import datasets
import numpy as np
import pytest
from support import stored, waveforms

import foice_dataset
from foice_dataset import build, conditions
from foice_dataset.conditions import CONDITIONS, resolve
from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError

SPEECH = waveforms()[0]


def applied(name, waveform=SPEECH):
    return resolve([name])[0].apply(waveform, "clip")


def halved(waveform, rng):
    return waveform / 2


@pytest.mark.parametrize("name", CONDITIONS)
def test_each_is_a_public_function_with_an_example_that_runs(name):
    function, waveform = getattr(conditions, name), SPEECH.copy()
    assert name in conditions.__all__ and function is CONDITIONS[name]
    text = inspect.getdoc(function)
    assert all(f"\n    {parameter}: " in text for parameter in inspect.signature(function).parameters)
    failed, attempted = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {name: function}, name, None, 0)
    )
    assert attempted and not failed
    assert function(waveform, np.random.default_rng(0)).dtype == np.float32
    assert np.array_equal(waveform, SPEECH)


def test_a_chain_is_its_steps_in_order_each_with_the_random_numbers_it_has_alone():
    assert np.array_equal(applied("Noisy + telephone"), applied("telephone", applied("noisy")))
    wet = applied("reverb")
    assert np.corrcoef(applied("reverb+noisy") - wet, applied("noisy") - SPEECH)[0, 1] > 0.9999
    assert np.array_equal(applied("reverb+noisy+opus"), applied("opus", applied("noisy", wet)))


def test_denoising_after_noise_adds_no_more():
    assert np.array_equal(applied("noisy+denoised"), applied("denoised"))


def test_chains_may_hold_a_users_function_and_name_a_wrong_step():
    chain, ours = resolve([f"noisy+{__name__}:halved", conditions.telephone])
    assert (chain.name, chain.is_custom, ours.is_custom) == ("noisy+halved", True, False)
    assert np.array_equal(chain.apply(SPEECH, "clip"), applied("noisy") / 2)
    with pytest.raises(InputError, match="No condition 'phone'"):
        resolve(["noisy+phone"])


def test_g722_is_aligned_to_the_sample():
    error = applied("g722") - SPEECH
    assert 10 * np.log10(SPEECH @ SPEECH / (error @ error)) > 20


def test_packet_loss_silences_whole_packets_and_nothing_else():
    packets = applied("packet-loss", np.full(32_000, 0.5, np.float32)).reshape(100, 320)
    assert sorted(packets.mean(axis=1)) == [0] * 5 + [0.5] * 95


def test_chains_in_sweeps_and_config_names(source, tmp_path, foice):
    data = tmp_path / "data"
    foice("build", source, "--out", data, "--conditions", "noisy+telephone", "--snr=-5,10", "--workers", 1)
    settings = BuiltDataset.open(data).conditions
    assert list(settings) == ["noisy+telephone_-5db", "noisy+telephone_10db"]
    assert {each["kind"] for each in settings.values()} == {"noisy+telephone"}
    name = "piper_noisy+telephone_10db"
    audio = [row["audio"] for row in datasets.load_dataset(str(data), name, split="test")]
    swept = foice_dataset.load(name, source, "test", snr_db=[-5, 10], workers=1)
    single = foice_dataset.load("piper_noisy+telephone", source, "test", workers=1)
    assert len(audio) == 4 and audio == list(swept["audio"]) == list(single["audio"])
    lossy = build(source, tmp_path / "lossy", conditions=["g722+packet_loss"], workers=1)
    rows = foice_dataset.load("g722+packet_loss", source, "test", workers=1)
    assert [row["audio"]["bytes"] for row in rows] == [clip.audio for clip in stored(lossy)]
