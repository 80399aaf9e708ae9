"""Making fakes from real clips."""

from .synthesis import RECORD, fake_folders, synthesize
from .vocoders import griffin_lim, linear_prediction

__all__ = ["RECORD", "fake_folders", "griffin_lim", "linear_prediction", "synthesize"]
