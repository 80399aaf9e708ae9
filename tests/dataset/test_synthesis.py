import io
import json
import shutil
from importlib.util import find_spec

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from support import TINY_WAV2VEC2, speech, waveforms, write

from foice_dataset import SAMPLE, synthesize
from foice_dataset.audio.coding import decode
from foice_dataset.generators.spelling import spelled_out
from foice_dataset.generators.vocoders import linear_prediction
from foice_dataset.generators.xvector import XVector
from foice_dataset.sources import read_source
from foice_eer_metric import InputError


@pytest.fixture
def reals(tmp_path):
    (tmp_path / "source/real/june").mkdir(parents=True)
    for name, path in zip("ab", speech(count=2), strict=True):
        shutil.copy(path, tmp_path / f"source/real/june/{name}.wav")
    (tmp_path / "source/real/metadata.csv").write_text(
        'file_name,text\njune/a.wav,GOOD DAY\nb.wav,"No, thank you."\n'
    )
    return tmp_path / "source"


def envelope(waveform):
    return waveform[: len(waveform) // 800 * 800].reshape(-1, 800).std(axis=1)


@pytest.mark.parametrize("generator", ["world", "griffinlim"])
def test_resynthesis_keeps_the_speech_but_not_the_samples(reals, foice, generator):
    if generator == "world" and not find_spec("pyworld"):
        pytest.skip("the world extra, which needs a C++ compiler, is not installed")
    foice("synthesize", generator, reals)
    real, fake = waveforms()[0], decode(reals / f"fake/{generator}/june/a.flac")
    assert np.corrcoef(envelope(real), envelope(fake))[0, 1] > 0.9 > np.corrcoef(real, fake)[0, 1]
    assert [(clip.generator, clip.speaker) for clip in read_source(reals).clips][:2] == [
        (generator, "june")
    ] * 2


def test_linear_prediction():
    real = waveforms()[0]
    assert np.corrcoef(envelope(real), envelope(linear_prediction(real, 0)))[0, 1] > 0.9
    assert np.abs(linear_prediction(np.zeros(100, np.float32), 0)).max() < 1e-5


def test_it_resumes_records_its_seed_and_overwrites_only_on_request(reals):
    folder = synthesize("griffinlim", reals, seed=3)
    made = (folder / "june/b.flac").read_bytes()
    (folder / "june/b.flac").unlink()
    (folder / "june/a.flac").write_bytes(b"edited")
    synthesize("griffinlim", reals, seed=3)
    assert ((folder / "june/a.flac").read_bytes(), (folder / "june/b.flac").read_bytes()) == (b"edited", made)
    assert json.loads((folder / "synthesis.json").read_text())["seed"] == 3
    with pytest.raises(InputError, match="seed=3"):
        synthesize("griffinlim", reals, seed=4)
    (folder / "synthesis.json").unlink()
    with pytest.raises(InputError, match="did not make"):
        synthesize("griffinlim", reals, seed=3)
    synthesize("griffinlim", reals, seed=4, overwrite=True)
    assert (folder / "june/b.flac").read_bytes() != made and len(decode(folder / "june/a.flac")) > 8000
    assert json.loads((folder / "synthesis.json").read_text())["seed"] == 4


def test_a_record_of_format_1_resumes(reals):
    kept = write(reals / "fake/griffinlim/june/a.flac", np.zeros(800)).read_bytes()
    unused = dict.fromkeys(["model", "vocoder", "speaker_model", "speaker_embeddings", "transcriber"])
    record = {"format": 1, "generator": "griffinlim", "seed": 0, **unused}
    (reals / "fake/griffinlim/synthesis.json").write_text(json.dumps(record))
    folder = synthesize("griffinlim", reals)
    assert (folder / "june/a.flac").read_bytes() == kept and (folder / "june/b.flac").is_file()
    assert json.loads((folder / "synthesis.json").read_text()) == record


def test_it_prints_the_folders_that_it_wrote(tmp_path, foice):
    for split in ("train", "test"):
        write(tmp_path / split / "real/a.flac", waveforms()[0][:8000])
    folders = [tmp_path / split / "fake/griffinlim" for split in ("test", "train")]
    assert f"The fakes are in {folders[0]}, {folders[1]}.\n" in foice("synthesize", "griffinlim", tmp_path)
    assert all((folder / "a.flac").is_file() for folder in folders)


def test_piper_speaks_the_text_or_what_whisper_hears(reals):
    shutil.copy(min((SAMPLE / "train/real/allison").iterdir()), reals / "real/june/no text.wav")
    folder = synthesize("piper", reals, transcriber="openai/whisper-tiny")
    fakes = [decode(folder / f"june/{name}.flac") for name in ("a", "b", "no text")]
    assert all(0.3 < len(fake) / 16_000 < 6 and fake.std() > 0.02 for fake in fakes)


def speechbrain_weights():
    """Seeded, under the names that SpeechBrain's own network gives them."""
    rng = np.random.default_rng(0)
    weights = {}
    for key, value in XVector().state_dict().items():
        _, block, name = key.split(".")
        wrapper = {0: "conv", 2: "norm", 1: "w"}[int(block) % 3]
        drawn = (
            rng.normal(0, value[0].numel() ** -0.5, value.shape)
            if value.ndim > 1
            else rng.uniform(0.5, 1.5, value.shape)
        )
        weights[f"blocks.{block}.{wrapper}.{name}"] = torch.tensor(
            drawn - (name in ("bias", "running_mean"))
        ).to(value.dtype)
    return weights


@pytest.fixture(scope="module")
def tiny_speecht5(tmp_path_factory):
    root = tmp_path_factory.mktemp("speecht5")
    vocabulary = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["Good day", "No, thank you.", "two"]),
        model_writer=vocabulary,
        model_type="char",
        vocab_size=20,
        hard_vocab_limit=False,
    )
    (root / "spm_char.model").write_bytes(vocabulary.getvalue())
    transformers.SpeechT5Tokenizer(str(root / "spm_char.model")).save_pretrained(root / "model")
    torch.manual_seed(0)
    sizes = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
    }
    config = transformers.SpeechT5Config(
        hidden_size=16,
        max_speech_positions=20,
        initializer_range=0.3,
        reduction_factor=40,
        speech_decoder_postnet_units=8,
        **sizes,
    )
    model = transformers.SpeechT5ForTextToSpeech(config)
    model.speech_decoder_postnet.prob_out.bias.data.fill_(-20)  # or it would stop after one frame
    model.save_pretrained(root / "model")
    vocoder = transformers.SpeechT5HifiGanConfig(
        upsample_initial_channel=8, upsample_rates=[4], upsample_kernel_sizes=[8], initializer_range=0.15
    )
    transformers.SpeechT5HifiGan(vocoder).save_pretrained(root / "vocoder")
    speaker = transformers.WavLMConfig(**TINY_WAV2VEC2, tdnn_dim=[8] * 5, xvector_output_dim=512)
    transformers.WavLMForXVector(speaker).save_pretrained(root / "speaker")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(root / "speaker")
    (root / "xvector").mkdir()
    torch.save(speechbrain_weights(), root / "xvector/embedding_model.ckpt")
    return root


@pytest.fixture
def spoken(reals, tiny_speecht5):
    """The bytes of a.flac after a synthesis, which starts afresh unless told to resume."""

    def speak(resume=False, **options):
        if not resume:
            shutil.rmtree(reals / "fake", ignore_errors=True)
        models = {name: tiny_speecht5 / name for name in ("model", "vocoder")}
        return (synthesize("speecht5", reals, **models, **options) / "june/a.flac").read_bytes()

    return speak


def test_speecht5_follows_its_seed_and_its_speaker(spoken, tiny_speecht5, tmp_path):
    np.save(tmp_path / "one.npy", np.arange(512.0))
    np.savez(tmp_path / "each.npz", june=np.arange(512.0))
    np.save(tmp_path / "short.npy", np.ones(3))
    voice = spoken(speaker_embeddings=tmp_path / "one.npy")
    assert voice == spoken(speaker_embeddings=tmp_path / "each.npz")
    assert voice != spoken(speaker_embeddings=tmp_path / "one.npy", seed=1)
    assert voice != spoken(speaker_model=tiny_speecht5 / "speaker")
    with pytest.raises(InputError, match="3 values"):
        spoken(speaker_embeddings=tmp_path / "short.npy")


def test_x_vectors_are_speechbrains(tiny_speecht5):
    network = XVector.load(tiny_speecht5 / "xvector/embedding_model.ckpt")
    # From SpeechBrain 1.1.2's Fbank, InputNormalization and Xvector, with these weights and this clip.
    expected = [-1.586, -3.2102, -3.236, -0.4582, -5.6406, -3.7583, -0.3433, 0.7556]
    assert network(torch.from_numpy(waveforms()[0]))[::64].tolist() == pytest.approx(expected, abs=1e-3)


def test_the_default_voice_is_the_real_clips_x_vector(spoken, reals, tiny_speecht5, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where a folder stands in for the Hub's repository
    default = shutil.copytree(tiny_speecht5 / "xvector", tmp_path / "speechbrain/spkrec-xvect-voxceleb")
    vector = XVector.load(default / "embedding_model.ckpt")(
        torch.from_numpy(decode(reals / "real/june/a.wav"))
    )
    np.save("a.npy", vector.detach())
    assert spoken() == spoken(speaker_embeddings="a.npy")
    torch.save({"blocks.0.conv.conv.weight": torch.ones(1)}, default / "embedding_model.ckpt")
    with pytest.raises(InputError, match="is not the network of speechbrain"):
        spoken()


def test_a_resumed_folder_keeps_its_kind_of_voice(spoken, reals, tiny_speecht5, caplog):
    voice = spoken(speaker_model=tiny_speecht5 / "speaker")
    (reals / "fake/speecht5/june/a.flac").unlink()
    with pytest.raises(InputError, match="were made with speaker_model"):
        spoken(resume=True, speaker_model=tiny_speecht5 / "xvector")
    assert spoken(resume=True) == voice
    assert f"Using the speaker model {tiny_speecht5 / 'speaker'}" in caplog.text


def test_numbers_are_spoken_and_unknown_characters_named(spoken, reals, tiny_speecht5, caplog):
    def with_texts(first, second):
        caplog.clear()
        (reals / "real/metadata.csv").write_text(f"file_name,text\na.wav,{first}\nb.wav,{second}\n", "utf-8")
        return spoken(speaker_model=tiny_speecht5 / "xvector"), caplog.text

    in_digits, first_notes = with_texts("day 2", "day & no")
    in_words, second_notes = with_texts("day two", "你好")
    assert in_digits == in_words and "a.wav" not in first_notes
    assert "real/june/b.wav is not spoken: SpeechT5 has no token for '&' in 'day & no'" in first_notes
    assert "Skipped real/june/b.wav: SpeechT5 has no token for '你', '好'" in second_notes


def test_a_sentence_that_never_ends_is_skipped_and_the_rest_are_spoken(spoken, reals, tiny_speecht5, caplog):
    shutil.copy(reals / "real/june/a.wav", reals / "real/june/0.wav")
    (reals / "real/metadata.csv").write_text(
        f"file_name,text\n0.wav,{'Good day ' * 9}\na.wav,day\nb.wav,day\n"
    )
    spoken(speaker_model=tiny_speecht5 / "xvector")
    assert sorted(path.name for path in (reals / "fake/speecht5/june").iterdir()) == ["a.flac", "b.flac"]
    assert "Skipped real/june/0.wav" in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Press 0 or 12.", "Press zero or twelve."),
        ("1,000,000 or 1,2", "one million or one,two"),
        ("-0.125 and .5%", "minus zero point one two five and zero point five percent"),
        ("the 3rd of May 1984", "the third of May nineteen eighty-four"),
        ("the 1990s", "the nineteen nineties"),
        ("$1, £1500 or €2 million", "one dollar, one thousand five hundred pounds or two million euros"),
        ("9:05 to 10:00", "nine oh five to ten o'clock"),
        ("MP3, 4K, 007, 5-6", "MP three, four K, zero zero seven, five-six"),
        ("it\u2019s", "it's"),
    ],
)
def test_spelling(text, words):
    assert spelled_out(text) == words


def test_foice_is_not_generated_here(reals, foice):
    assert "fake/foice/" in foice("synthesize", "foice", reals, fails=1)
