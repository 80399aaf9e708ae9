"""Anyone's score file, or a stored run, as a `Run` that is ready to be measured."""

from .reading import Reading, ScoreSource, TableSource, read_scores, source_name

__all__ = ["Reading", "ScoreSource", "TableSource", "read_scores", "source_name"]
