"""Finding clips in folders, protocols and `datasets` datasets."""

from .finding import find_clips

__all__ = ["find_clips"]
