"""`foice register`."""

from ...workflows.register import register
from ..terminal import say

__all__ = ["register", "show"]


def show(_: None) -> None:
    say('evaluate.load("foice_eer") now works from any folder.')
