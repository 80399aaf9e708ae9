"""`foice study`."""

from ...workflows.study import study
from .evaluate import show

__all__ = ["show", "study"]
