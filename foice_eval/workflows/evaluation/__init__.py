"""The main job: detectors and datasets in, a run out."""

from .plan import DataSource, Plan, ScoringOptions, open_datasets
from .running import raise_failures, run_detectors

__all__ = ["DataSource", "Plan", "ScoringOptions", "open_datasets", "raise_failures", "run_detectors"]
