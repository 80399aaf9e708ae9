"""SpeechT5 text to speech, with a speaker embedding from a file or from the real clip."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from transformers import (
    AutoFeatureExtractor,
    AutoModelForAudioXVector,
    AutoTokenizer,
    SpeechT5ForTextToSpeech,
    SpeechT5HifiGan,
)

from foice_eer_metric import InputError

from ..audio import RATE, UnreadableAudio, Waveform
from ..clips import Clip
from .voices import Models, Voice

Embedder = Callable[[Clip, Waveform], torch.Tensor]


def load_voice(models: Models) -> Voice:
    tokenizer = AutoTokenizer.from_pretrained(models.model)
    model = SpeechT5ForTextToSpeech.from_pretrained(models.model)
    vocoder = SpeechT5HifiGan.from_pretrained(models.vocoder)
    from_file = models.speaker_embeddings
    embed = _stored_embeddings(Path(from_file)) if from_file else _speaker_model(str(models.speaker_model))

    @torch.inference_mode()
    def speak(clip: Clip, waveform: Waveform, seed: int) -> Waveform:
        text = clip.text.capitalize() if clip.text.isupper() else clip.text
        tokens = tokenizer(text, return_tensors="pt")["input_ids"]
        if tokens.shape[1] > model.config.max_text_positions:
            raise UnreadableAudio(f"its text is past SpeechT5's {model.config.max_text_positions} characters")
        embedding = embed(clip, waveform).reshape(1, -1)
        if embedding.shape[1] != model.config.speaker_embedding_dim:
            raise InputError(
                f"The speaker embedding has {embedding.shape[1]} values, and {models.model} "
                f"expects {model.config.speaker_embedding_dim}."
            )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)  # the decoder keeps its dropout on when it speaks
            return np.asarray(model.generate_speech(tokens, embedding, vocoder=vocoder))

    return speak


def _stored_embeddings(path: Path) -> Embedder:
    """A .npy file holds one voice for every clip, and a .npz file one for each speaker's name."""
    stored = np.load(path)

    def embed(clip: Clip, waveform: Waveform) -> torch.Tensor:
        if isinstance(stored, np.ndarray):
            return torch.from_numpy(stored).float()
        if clip.speaker not in stored:
            raise InputError(f"{path} has no embedding for the speaker {clip.speaker!r} of {clip.id}.")
        return torch.from_numpy(stored[clip.speaker]).float()

    return embed


def _speaker_model(name: str) -> Embedder:
    extractor = AutoFeatureExtractor.from_pretrained(name)
    model = AutoModelForAudioXVector.from_pretrained(name)

    def embed(clip: Clip, waveform: Waveform) -> torch.Tensor:
        samples = np.resize(waveform, min(max(len(waveform), RATE), 30 * RATE))
        return model(**extractor(samples, sampling_rate=RATE, return_tensors="pt")).embeddings

    return embed
