"""The generators that `synthesize` can run. Each loads its models only when it is chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foice_eer_metric.problems import InputError

from ..audio import RATE, Waveform, resample
from ..clips import Clip
from .vocoders import griffin_lim, world

Voice = Callable[[Clip, Waveform, int], Waveform]  # a real clip, its audio and a seed, to a fake


@dataclass(frozen=True)
class Models:
    """Hub ids or paths. A generator's own entry holds the defaults."""

    model: str | None = None
    vocoder: str | None = None
    speaker_model: str | None = None
    speaker_embeddings: str | None = None


class Generator(NamedTuple):
    load: Callable[[Models, int], Voice]
    defaults: Models = Models()
    speaks_text: bool = False
    needs_modules: tuple[str, ...] = ()  # installed by the extra of the generator's name


def _piper(models: Models, seed: int) -> Voice:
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
            f"No Piper voice {model!r}; expected an .onnx file or a name like en_US-john-medium.",
            "bad_model",
        )
    from huggingface_hub import hf_hub_download

    locale, name, quality = model.split("-")
    folder = f"{locale.split('_')[0]}/{locale}/{name}/{quality}"
    return [
        hf_hub_download("rhasspy/piper-voices", f"{folder}/{model}{end}") for end in (".onnx", ".onnx.json")
    ]


def _speecht5(models: Models, seed: int) -> Voice:
    from .speecht5 import load_voice

    return load_voice(models)


GENERATORS = {
    "speecht5": Generator(
        _speecht5,
        Models("microsoft/speecht5_tts", "microsoft/speecht5_hifigan", "speechbrain/spkrec-xvect-voxceleb"),
        speaks_text=True,
        needs_modules=("sentencepiece", "num2words"),
    ),
    "piper": Generator(_piper, Models("en_US-ljspeech-medium"), speaks_text=True, needs_modules=("piper",)),
    "world": Generator(lambda *_: lambda clip, waveform, seed: world(waveform), needs_modules=("pyworld",)),
    "griffinlim": Generator(lambda *_: lambda clip, waveform, seed: griffin_lim(waveform, seed)),
}
