"""What happens to audio before it is scored. Real and fake clips get the same treatment."""

from .catalogue import CONDITIONS, DEFAULT_CONDITIONS, Condition, Transform, resolve
from .noise import DEFAULT_SNR_DB

__all__ = ["CONDITIONS", "DEFAULT_CONDITIONS", "DEFAULT_SNR_DB", "Condition", "Transform", "resolve"]
