"""Making fakes from real clips."""

from .synthesis import synthesize
from .vocoders import griffin_lim, linear_prediction

__all__ = ["griffin_lim", "linear_prediction", "synthesize"]
