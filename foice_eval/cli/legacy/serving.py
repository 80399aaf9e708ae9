"""`app` and `register`."""

from typing import Any


def app(**options: Any) -> None:
    from ...app import launch

    launch(**options)
