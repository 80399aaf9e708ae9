"""The `evaluate` module. Its loader copies only the siblings imported here, so each one is."""

from typing import Any

import datasets
import evaluate

from .bootstrap import Bootstrap
from .cautions import ScoreWarning
from .curve import REJECTED_REAL_WEIGHT
from .inputs import as_trials
from .intervals import CONFIDENCE
from .measures import measure
from .problems import InputError
from .records import Metrics
from .systems import OPERATING_RATES

__all__ = ["Bootstrap", "FoiceEer", "InputError", "ScoreWarning"]

_DESCRIPTION = f"""\
Equal error rate, accuracy, precision, recall and F1 of an audio deepfake detector, with fake as the
positive class. Also AUC, Cllr and ASVspoof 5's detection cost, {REJECTED_REAL_WEIGHT:.1f} x FRR + FAR.
"""

_INPUTS = f"""
Args:
    predictions: scores of fake, (N, 2) logits, or hard 0/1 decisions.
    references: 0/1 (1 is fake), booleans, or words such as real, bonafide, fake and spoof.
    threshold: a score at or above it is called fake. By default even odds: 0.5, ln 0.5, 0 or 50.
    method: "interpolated" (where the ROC line crosses FAR = FRR) or "nearest" (ASVspoof).
    score_type: "probability", "log_probability", "log_odds" or "percent". By default, scores within [0, 1]
        are probabilities and scores of both signs are log-odds. Others have no default threshold.
    fake_index: the fake column of (N, 2) logits.
    false_alarm_rate: the share of real clips called fake at which miss_rate is read.
        operating_points has that rate and {OPERATING_RATES}.
    intervals: add {CONFIDENCE:.0%} bootstrap intervals, from `resamples` draws under `seed`.
    speakers: one for each clip, so that the intervals allow for new speakers. Empty where unknown.
Returns:
    eer, eer_threshold, accuracy, precision, recall, f1, threshold, and the others in the metric card.
Examples:
    >>> metric = evaluate.load("foice_eer")
    >>> metric.compute(predictions=[0.1, 0.6, 0.4, 0.9], references=[0, 0, 1, 1])["eer"]
    0.5
"""

_CITATION = """\
@misc{nguyen2025foice,
  title = {Can Current Detectors Catch Face-to-Voice Deepfake Attacks?},
  author = {Nguyen and Abuadbba and Moore and Wu},
  year = {2025},
  eprint = {2510.21004},
  archivePrefix = {arXiv}
}
"""


class FoiceEer(evaluate.Metric):
    """EER and the paper's other four scores."""

    def _info(self) -> evaluate.MetricInfo:
        # float64 with no NumPy format: either alternative rounds 0.99999999 to 1.
        score, label = datasets.Value("float64"), datasets.Value("int8")
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation=_CITATION,
            inputs_description=_INPUTS,
            features=[
                datasets.Features({"predictions": score, "references": label}),
                datasets.Features({"predictions": datasets.Sequence(score), "references": label}),
            ],
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Check a batch and keep it for `compute`."""
        values, is_fake = as_trials(predictions, references)
        if len(values):
            super().add_batch(predictions=values.tolist(), references=is_fake.astype(int).tolist())

    def add(self, *, prediction: Any = None, reference: Any = None, **plural: Any) -> None:
        """Check one clip and keep it for `compute`."""
        # `evaluate.combine` passes a single clip under the plural names.
        self.add_batch(
            predictions=[plural.get("predictions", prediction)],
            references=[plural.get("references", reference)],
        )

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> Any:
        """Compute the figures, from these clips and any that were added before."""
        if self.num_process == 1 and self.writer is None:
            # Nothing is buffered, and a round trip through Arrow would take most of the time.
            nothing_given = predictions is None and references is None
            return measure([], []) if nothing_given else measure(predictions, references, **options)
        return super().compute(predictions=predictions, references=references, **options)

    def _compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> Metrics:
        return measure(predictions, references, **options)
