"""What happens to audio before it is scored. Real and fake clips get the same treatment.

Each condition is a function of (waveform, rng), for mono audio at 16 kHz. It keeps the length and the
timing, and leaves its input as it is.
"""

from .channels import g722, mp3, opus, packet_loss, reverb, telephone
from .condition import Condition as Condition
from .condition import Transform
from .condition import in_groups as in_groups
from .noise import DEFAULT_SNR_DB as DEFAULT_SNR_DB
from .noise import denoised, denoised_fft, noisy
from .registry import CONDITIONS, clean
from .registry import DEFAULT_CONDITIONS as DEFAULT_CONDITIONS
from .registry import condition_in as condition_in
from .registry import resolve as resolve

# For users. The names that are imported `as` themselves are for the rest of this project.
__all__ = [
    "CONDITIONS",
    "Transform",
    "clean",
    "denoised",
    "denoised_fft",
    "g722",
    "mp3",
    "noisy",
    "opus",
    "packet_loss",
    "reverb",
    "telephone",
]
