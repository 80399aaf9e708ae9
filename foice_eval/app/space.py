"""What the tabs and the endpoints of one server share."""

from collections.abc import Callable
from dataclasses import dataclass, field

import gradio as gr

from .catalogue import Catalogue
from .jobs import Jobs
from .store import Store


@dataclass(frozen=True)
class Space:
    page: gr.Blocks
    catalogue: Catalogue
    store: Store
    jobs: Jobs = field(default_factory=Jobs)
    sweeps: list[Callable[[], None]] = field(default_factory=list)  # each forgets what has expired

    def sweep(self) -> None:
        for sweep in (*self.sweeps, self.store.sweep):
            sweep()
