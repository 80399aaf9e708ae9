"""WaveFake: a folder for each vocoder. Its real speech is LJSpeech and JSUT, unpacked beside them."""

import re
from pathlib import Path

from ...clips import REAL, Clip
from .layout import by_names

_FAKE = r"(?:^|/)((?:ljspeech|jsut)_\w*(?:gan|GAN|glow)\w*|common_voices_prompts\w*)/"
_REAL = r"(?i)(?:^|/)(ljspeech(-1\.\d)?|jsut(_ver1\.\d)?|basic5000)/"


def _clip(name: str, path: Path) -> Clip | None:
    fake = re.search(_FAKE, name)
    found = fake or re.search(_REAL, name)
    if found is None:
        return None
    corpus = "ljspeech" if "ljspeech" in found[1].lower() else "jsut"  # each has one speaker
    return Clip(name, path, found[1] if fake else REAL, corpus, extra={"corpus": corpus})


LAYOUT = by_names("folders such as ljspeech_melgan/, beside LJSpeech-1.1/", _clip, telltale=_FAKE)
