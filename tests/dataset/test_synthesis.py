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
from foice_dataset.generators.vocoders import linear_prediction
from foice_dataset.sources.finding import find_clips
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
    assert [(clip.generator, clip.speaker) for clip in find_clips(reals)][:2] == [(generator, "june")] * 2


def test_linear_prediction():
    real = waveforms()[0]
    assert np.corrcoef(envelope(real), envelope(linear_prediction(real, 0)))[0, 1] > 0.9
    assert np.abs(linear_prediction(np.zeros(100, np.float32), 0)).max() < 1e-5


def test_it_resumes_records_its_seed_and_never_overwrites(reals):
    folder = synthesize("griffinlim", reals, seed=3)
    made = (folder / "june/b.flac").read_bytes()
    (folder / "june/b.flac").unlink()
    (folder / "june/a.flac").write_bytes(b"edited")
    synthesize("griffinlim", reals, seed=3)
    assert ((folder / "june/a.flac").read_bytes(), (folder / "june/b.flac").read_bytes()) == (b"edited", made)
    assert json.loads((folder / "synthesis.json").read_text())["seed"] == 3
    with pytest.raises(InputError, match="seed 3"):
        synthesize("griffinlim", reals, seed=4)
    (folder / "synthesis.json").unlink()
    with pytest.raises(InputError, match="did not make"):
        synthesize("griffinlim", reals, seed=3)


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


@pytest.fixture(scope="module")
def tiny_speecht5(tmp_path_factory):
    root = tmp_path_factory.mktemp("speecht5")
    vocabulary = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["Good day", "No, thank you."]),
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
        hidden_size=16, speaker_embedding_dim=8, initializer_range=0.3, **sizes
    )
    model = transformers.SpeechT5ForTextToSpeech(config)
    model.speech_decoder_postnet.prob_out.bias.data.fill_(-20)  # or it would stop after one frame
    model.save_pretrained(root / "model")
    vocoder = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=16, initializer_range=0.15)
    transformers.SpeechT5HifiGan(vocoder).save_pretrained(root / "vocoder")
    speaker = transformers.WavLMConfig(**TINY_WAV2VEC2, tdnn_dim=[8] * 5, xvector_output_dim=8)
    transformers.WavLMForXVector(speaker).save_pretrained(root / "speaker")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(root / "speaker")
    return root


def test_speecht5_follows_its_seed_and_its_speaker(reals, tiny_speecht5, tmp_path):
    def spoken(**options):
        shutil.rmtree(reals / "fake", ignore_errors=True)
        folder = synthesize(
            "speecht5", reals, model=tiny_speecht5 / "model", vocoder=tiny_speecht5 / "vocoder", **options
        )
        return (folder / "june/a.flac").read_bytes()

    np.save(tmp_path / "one.npy", np.arange(8.0))
    np.savez(tmp_path / "each.npz", june=np.arange(8.0))
    np.save(tmp_path / "short.npy", np.ones(3))
    voice = spoken(speaker_embeddings=tmp_path / "one.npy")
    assert voice == spoken(speaker_embeddings=tmp_path / "each.npz")
    assert voice != spoken(speaker_embeddings=tmp_path / "one.npy", seed=1)
    assert voice != spoken(speaker_model=tiny_speecht5 / "speaker")
    with pytest.raises(InputError, match="3 values"):
        spoken(speaker_embeddings=tmp_path / "short.npy")


def test_foice_is_not_generated_here(reals, foice):
    assert "fake/foice/" in foice("synthesize", "foice", reals, fails=1)
