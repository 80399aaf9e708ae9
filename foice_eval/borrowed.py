"""Public names that belong to the other two packages. `lazy_loader` looks for a name within its own."""

from foice_dataset import __version__
from foice_eer_metric import InputError, ScoreWarning

__all__ = ["InputError", "ScoreWarning", "__version__"]
