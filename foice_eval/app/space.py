"""What the tabs and the endpoints of one server share."""

from collections.abc import Callable
from dataclasses import dataclass, field

import gradio as gr

from .jobs import Jobs
from .menu import Menu
from .store import Store


@dataclass(frozen=True)
class Space:
    page: gr.Blocks
    menu: Menu
    store: Store
    max_seconds: float  # of a recording to check
    jobs: Jobs = field(default_factory=Jobs)
    sweeps: list[Callable[[], None]] = field(default_factory=list)  # each forgets what has expired

    def sweep(self) -> None:
        for sweep in (*self.sweeps, self.store.sweep):
            sweep()
