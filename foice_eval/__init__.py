"""Detectors, scoring, results, fine-tuning and reports."""

from typing import TYPE_CHECKING

from foice_dataset.lazy import on_first_use
from foice_dataset.version import VERSION as __version__

if TYPE_CHECKING:
    from .classifiers import load_model
    from .detectors import load_detector
    from .evaluation import evaluate
    from .recordings import score_recording
    from .studies import study
    from .training.finetuning import finetune

__all__ = ["__version__", "evaluate", "finetune", "load_detector", "load_model", "score_recording", "study"]

__getattr__ = on_first_use(
    __name__,
    evaluate="evaluation",
    finetune="training.finetuning",
    load_detector="detectors",
    load_model="classifiers",
    score_recording="recordings",
    study="studies",
)
