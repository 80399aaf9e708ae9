"""EER and its companions for deepfake detectors. Label 1 is fake, and a higher score means fake.

The `evaluate` module is `foice_eer_metric.py`. It is not imported here, because `evaluate` imports torch.
"""

from .cautions import ScoreWarning
from .measures import compare, compute_metrics, measure
from .problems import InputError
from .records import Comparison, Difference, Metrics

__all__ = [
    "Comparison",
    "Difference",
    "InputError",
    "Metrics",
    "ScoreWarning",
    "compare",
    "compute_metrics",
    "measure",
]
