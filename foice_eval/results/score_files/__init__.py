"""Anyone's score file, or a stored run, as a table of scores. `summary` has its results."""

from .options import Reading
from .reading import NO_CONDITION, ScoreFile, read_scores

__all__ = ["NO_CONDITION", "Reading", "ScoreFile", "read_scores"]
