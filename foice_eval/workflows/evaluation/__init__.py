"""The main job: detectors and datasets in, a run out."""

from .datasets import Datasets, DataSource, open_datasets
from .running import Plan, ScoringOptions, raise_failures, run_detectors

__all__ = [
    "DataSource",
    "Datasets",
    "Plan",
    "ScoringOptions",
    "open_datasets",
    "raise_failures",
    "run_detectors",
]
