"""The generators that `foice synthesize` can run. Each loads its models only when it is chosen."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .voices import Models, Voice


@dataclass(frozen=True)
class Generator:
    load: Callable[[Models, int], Voice]
    defaults: Models = field(default_factory=Models)
    speaks_text: bool = False
    needs_modules: tuple[str, ...] = ()  # installed by the extra of the generator's name


def _world(models: Models, seed: int) -> Voice:
    from .vocoders import world

    return lambda clip, waveform, seed: world(waveform)


def _griffin_lim(models: Models, seed: int) -> Voice:
    from .vocoders import griffin_lim

    return lambda clip, waveform, seed: griffin_lim(waveform, seed)


def _piper(models: Models, seed: int) -> Voice:
    from .piper import load_voice

    return load_voice(models, seed)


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
    "world": Generator(_world, needs_modules=("pyworld",)),
    "griffinlim": Generator(_griffin_lim),
}
