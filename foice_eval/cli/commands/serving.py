"""`app` and `register`."""

from typing import Any

from ..terminal import say


def app(**options: Any) -> None:
    from ...app import launch

    launch(**options)


def register() -> None:
    from ...registration import register

    register()
    say('evaluate.load("foice_eer") now works from any folder.')
