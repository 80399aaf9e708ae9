"""Moved to `foice_eval.models.state_dicts`; this goes once its callers have."""

from ...models.state_dicts import *  # noqa: F403


def unwrapped(state):  # type: ignore[no-untyped-def]
    return state
