"""`foice app`."""

from ...app import launch as app

__all__ = ["app", "show"]


def show(_: None) -> None:
    """The server has said all that there is to say."""
