"""The main job: detectors and datasets in, a run out."""

from .datasets import Datasets, open_datasets
from .plan import Plan, ThresholdChoice
from .running import raise_failures, run_detectors

__all__ = ["Datasets", "Plan", "ThresholdChoice", "open_datasets", "raise_failures", "run_detectors"]
