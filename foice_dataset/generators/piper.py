"""Piper text to speech."""

from pathlib import Path

import numpy as np

from foice_eer_metric import InputError

from ..audio import RATE, Waveform, resample
from ..clips import Clip
from .voices import Models, Voice


def load_voice(models: Models, seed: int) -> Voice:
    import onnxruntime
    from piper import PiperVoice

    onnxruntime.set_seed(seed)  # read once, when the model is loaded
    weights, settings = piper_files(str(models.model))
    voice = PiperVoice.load(weights, settings)

    def speak(clip: Clip, waveform: Waveform, seed: int) -> Waveform:
        # It would spell out a transcript that is all in capitals.
        sentences = voice.synthesize(clip.text.capitalize() if clip.text.isupper() else clip.text)
        pieces = [np.zeros(1, np.float32), *(sentence.audio_float_array for sentence in sentences)]
        return resample(np.concatenate(pieces), voice.config.sample_rate, RATE)

    return speak


def piper_files(model: str) -> list[str]:
    """An .onnx file with its settings beside it, or a voice of rhasspy/piper-voices by name."""
    if Path(model).is_file():
        return [model, f"{model}.json"]
    if model.count("-") != 2:
        raise InputError(
            f"No Piper voice {model!r}; expected an .onnx file or a name like en_US-john-medium."
        )
    from huggingface_hub import hf_hub_download

    locale, name, quality = model.split("-")
    folder = f"{locale.split('_')[0]}/{locale}/{name}/{quality}"
    return [
        hf_hub_download("rhasspy/piper-voices", f"{folder}/{model}{end}") for end in (".onnx", ".onnx.json")
    ]
