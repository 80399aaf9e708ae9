"""SpeechT5 text to speech, with a speaker embedding from a file or from the real clip."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from transformers import (
    AutoFeatureExtractor,
    AutoModelForAudioXVector,
    AutoTokenizer,
    PreTrainedTokenizerBase,
    SpeechT5ForTextToSpeech,
    SpeechT5HifiGan,
)

from foice_eer_metric import InputError

from ..audio import RATE, UnreadableAudio, Waveform
from ..clips import Clip
from ..support.progress import examples, note
from .spelling import spelled_out
from .voices import Models, Voice
from .xvector import CHECKPOINT, XVector

Embedder = Callable[[Clip, Waveform], torch.Tensor]

_FRAMES_PER_TOKEN = 20.0  # at most; the library's default


def load_voice(models: Models) -> Voice:
    gpus = [torch.cuda.current_device()] if torch.cuda.is_available() else []
    device = torch.device("cuda" if gpus else "cpu")
    tokenizer = AutoTokenizer.from_pretrained(models.model)
    model = SpeechT5ForTextToSpeech.from_pretrained(models.model, device_map=device)
    vocoder = SpeechT5HifiGan.from_pretrained(models.vocoder, device_map=device)
    if models.speaker_embeddings:
        embed = _stored_embeddings(Path(models.speaker_embeddings))
    else:
        embed = _speaker_model(str(models.speaker_model), device)

    @torch.inference_mode()
    def speak(clip: Clip, waveform: Waveform, seed: int) -> Waveform:
        tokens = _tokens(clip, tokenizer, device)
        if tokens.shape[1] > model.config.max_text_positions:
            raise UnreadableAudio(
                f"its text is longer than SpeechT5's {model.config.max_text_positions} characters"
            )
        embedding = embed(clip, waveform).reshape(1, -1).to(device)
        if embedding.shape[1] != model.config.speaker_embedding_dim:
            raise InputError(
                f"The speaker embedding has {embedding.shape[1]} values, and {models.model} "
                f"expects {model.config.speaker_embedding_dim}.",
                "bad_embedding",
            )
        # If its stop token never fires, the decoder must still stop within the positions that it has.
        frames = model.config.max_speech_positions * model.config.reduction_factor
        ratio = min(_FRAMES_PER_TOKEN, (frames + 0.5) / tokens.shape[1])
        with torch.random.fork_rng(devices=gpus):
            torch.manual_seed(seed)  # the decoder keeps its dropout on when it speaks
            spectrogram = torch.as_tensor(model.generate_speech(tokens, embedding, maxlenratio=ratio))
        if len(spectrogram) >= frames:
            raise UnreadableAudio("SpeechT5 did not reach the end of its text")
        return np.asarray(vocoder(spectrogram).cpu())

    return speak


def _tokens(clip: Clip, tokenizer: PreTrainedTokenizerBase, device: torch.device) -> torch.LongTensor:
    # The tokenizer's own `normalize` drops a 0, reads 1,000,000 as a thousand, and passes over 3rd.
    text = spelled_out(clip.text.capitalize() if clip.text.isupper() else clip.text)
    unknown = [char for char in dict.fromkeys(text) if tokenizer.unk_token_id in tokenizer.encode(char)]
    if unknown:
        problem = f"SpeechT5 has no token for {examples(map(repr, unknown), 8)} in {clip.text!r}"
        if not any(char.isalpha() and char not in unknown for char in text):
            raise UnreadableAudio(problem)
        note(f"Part of {clip.id} is not spoken: {problem}.")
    return tokenizer(text, return_tensors="pt").to(device)["input_ids"]


def _stored_embeddings(path: Path) -> Embedder:
    """A .npy file holds one voice for every clip, and a .npz file one for each speaker's name."""
    stored = np.load(path)

    def embed(clip: Clip, waveform: Waveform) -> torch.Tensor:
        if isinstance(stored, np.ndarray):
            return torch.from_numpy(stored).float()
        if clip.speaker not in stored:
            message = f"{path} has no embedding for the speaker {clip.speaker!r} of {clip.id}."
            raise InputError(message, "bad_embedding")
        return torch.from_numpy(stored[clip.speaker]).float()

    return embed


def _speaker_model(name: str, device: torch.device) -> Embedder:
    """SpeechBrain's x-vector network, or an x-vector model of `transformers`, such as WavLM."""
    if checkpoint := _speechbrain_checkpoint(name):
        network = XVector.load(checkpoint).to(device)
        return lambda clip, waveform: network(torch.from_numpy(_excerpt(waveform)).to(device))
    extractor = AutoFeatureExtractor.from_pretrained(name)
    model = AutoModelForAudioXVector.from_pretrained(name, device_map=device)

    def embed(clip: Clip, waveform: Waveform) -> torch.Tensor:
        inputs = extractor(_excerpt(waveform), sampling_rate=RATE, return_tensors="pt")
        return model(**inputs.to(device)).embeddings

    return embed


def _speechbrain_checkpoint(name: str) -> Path | None:
    if Path(name).is_dir():
        return Path(name, CHECKPOINT) if Path(name, CHECKPOINT).is_file() else None
    try:
        return Path(hf_hub_download(name, CHECKPOINT))
    except EntryNotFoundError:
        return None


def _excerpt(waveform: Waveform) -> Waveform:
    """Repeated to a second, or cut to 30."""
    return np.resize(waveform, min(max(len(waveform), RATE), 30 * RATE))
