"""`foice register`."""

from ...report.terminal import say
from ...workflows.register import register

__all__ = ["register", "show"]


def show(_: None) -> None:
    say('evaluate.load("foice_eer") now works from any folder.')
