"""Where a tab shows its result.

The server holds one job for each visitor. Buttons and fields only start, stop or replace that job, and
`_draw` alone writes to the page, so that a late answer can never show under a newer question.
"""

import math
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gradio as gr
from gradio.components import Component

from .. import limits
from ..jobs import Job, Lane, Notice
from ..outcomes.result import Result, part
from ..outcomes.runs import shown
from ..outcomes.thresholds import PRESETS, Moved
from ..space import Space

PAGE_ONLY: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
# These take no time, and one queue keeps them in the order in which they came.
_ACTION: dict[str, Any] = {**PAGE_ONLY, "concurrency_id": "actions", "concurrency_limit": 1}
_BUSY_SECONDS, _IDLE_SECONDS = 0.4, 10  # between two looks at the job
_CANCELLED = "Cancelled, so there is no result."


@dataclass(frozen=True)
class _Visit:
    fields: list[Any]  # what was asked
    job: Job[Result]
    moved_from: Moved | None = None  # where the job only moves the threshold

    @property
    def is_expired(self) -> bool:
        outcome = self.job.outcome
        return outcome is not None and outcome.is_expired


class ResultArea:
    """Create it in a layout, below the fields. It adds the buttons, and all that follows them."""

    def __init__(
        self, space: Space, verb: str, fields: Sequence[Component], work: Callable[..., Result], lane: Lane
    ) -> None:
        self._space, self._verb, self._work, self._lane = space, verb, work, lane
        self._visits: dict[str | None, _Visit] = {}  # by session
        space.sweeps.append(self._forget_expired)

        with gr.Row(elem_classes="buttons"):
            start = gr.Button(verb, variant="primary", scale=3, min_width=120)
            cancel = gr.Button("Cancel", min_width=90)
        with gr.Column(elem_classes="result"):
            self._progress = _slot(elem_classes="job")
            self._headline = _slot(js_on_load="announce(element, watch)", elem_classes="headline")
            with gr.Row(visible=False, elem_classes="threshold") as self._controls:
                self._slider = gr.Slider(-10, 10, 0, scale=3, min_width=280, buttons=[])
                presets = [gr.Button(name, size="sm", min_width=80) for name in PRESETS]
            self._details = _slot(elem_classes="details")
        self._on_page = gr.Textbox("", visible=False)  # the id of the job or outcome that the page shows
        self._timer, acted = gr.Timer(_BUSY_SECONDS, active=False), gr.State()

        start.click(self._start, fields, acted, trigger_mode="multiple", **_ACTION)
        cancel.click(self._cancel, None, acted, trigger_mode="multiple", **_ACTION)
        changes = [field.change for field in fields]  # type: ignore[attr-defined]
        gr.on(changes, self._withdraw, fields, acted, trigger_mode="always_last", **_ACTION)
        # Unprocessed, since Gradio would refuse a typed number that is past the slider's end.
        self._slider.input(
            self._slide, self._slider, acted, trigger_mode="always_last", preprocess=False, **_ACTION
        )
        for preset in presets:
            preset.click(self._choose_preset, preset, acted, trigger_mode="multiple", **_ACTION)
        outputs = [self._progress, self._headline, self._controls, self._slider, self._details]
        gr.on(
            [acted.change, self._timer.tick],
            self._draw,
            self._on_page,
            [*outputs, self._on_page, self._timer],
            trigger_mode="always_last",
            queue=False,
            **PAGE_ONLY,
        )
        space.page.unload(self._cancel_on_leaving)

    def _start(self, request: gr.Request, *fields: Any) -> str:
        visit, asked = self._visit(request), _compared(fields)
        is_repeat = visit and visit.fields == asked and not visit.moved_from
        if not (visit and is_repeat) or isinstance(visit.job.outcome, Notice):
            job = self._space.jobs.start(partial(self._work, *fields), self._lane)
            self._replace(request, _Visit(asked, job))
        return _acted()

    def _cancel(self, request: gr.Request) -> str:
        if (visit := self._visit(request)) and visit.job.outcome is None:
            self._stop(request, visit, Notice(_CANCELLED))
        return _acted()

    def _cancel_on_leaving(self, request: gr.Request) -> None:
        """A finished result stays, since a phone drops its connection whenever it shows another app."""
        self._cancel(request)

    def _withdraw(self, request: gr.Request, *fields: Any) -> str:
        if (visit := self._visit(request)) and visit.fields and visit.fields != _compared(fields):
            text = f"The files or settings have changed. Press {self._verb} for a new result."
            if isinstance(outcome := visit.job.outcome, Notice) and outcome.is_error:
                text += f"\nThe last attempt failed: {outcome.text}"  # its advice is still being followed
            self._stop(request, replace(visit, fields=[]), Notice(text))
        return _acted()

    def _slide(self, request: gr.Request, position: Any) -> str:
        if isinstance(position, int | float) and math.isfinite(position):  # not while its box is empty
            self._move(request, lambda moved: moved.to_position(position))
        return _acted()

    def _choose_preset(self, request: gr.Request, name: str) -> str:
        self._move(request, lambda moved: moved.to_preset(name))
        return _acted()

    def _move(self, request: gr.Request, change: Callable[[Moved], Moved]) -> None:
        if not (visit := self._visit(request)):
            return
        outcome = visit.job.outcome
        if moved := outcome.thresholds if isinstance(outcome, Result) else visit.moved_from:
            job = self._space.jobs.start(lambda: shown(change(moved), self._space.store))
            self._replace(request, _Visit(visit.fields, job, moved))

    def _draw(self, request: gr.Request, on_page: str) -> Any:
        if not (visit := self._visit(request)):
            gone = f"This has expired: nothing is kept past {limits.KEEP_MINUTES} minutes, or past a restart."
            return (
                self._ended(Notice(f"{gone} Press {self._verb} to start again.", id=""))
                if on_page
                else gr.skip()
            )
        if (outcome := visit.job.outcome) is not None:
            return self._ended(outcome) if outcome.id != on_page else gr.skip()
        updates: dict[Any, Any] = {self._progress: part("progress", visit.job.progress)}
        if visit.job.id != on_page:
            updates |= {self._on_page: visit.job.id, self._timer: gr.Timer(_BUSY_SECONDS, active=True)}
            # While a threshold moves, the last result stays in place, dimmed, under the visitor's hand.
            if not visit.moved_from:
                updates |= {self._headline: "", self._details: "", self._controls: gr.Row(visible=False)}
        return updates

    def _ended(self, outcome: Result | Notice) -> dict[Any, Any]:
        timer = gr.Timer(_IDLE_SECONDS, active=isinstance(outcome, Result))
        updates = {self._progress: "", self._on_page: outcome.id, self._timer: timer}
        if isinstance(outcome, Notice):
            notice = part("notice", self._space.store.without_paths(outcome.text), outcome.is_error)
            return updates | {
                self._headline: notice,
                self._details: "",
                self._controls: gr.Row(visible=False),
            }
        moved = outcome.thresholds
        if moved and moved.position is None:
            updates[self._slider] = gr.Slider(**moved.slider._asdict())
        return updates | {
            self._headline: outcome.headline,
            self._details: outcome.details,
            self._controls: gr.Row(visible=moved is not None),
        }

    def _visit(self, request: gr.Request) -> _Visit | None:
        visit = self._visits.get(request.session_hash)
        return None if visit is None or visit.is_expired else visit

    def _replace(self, request: gr.Request, visit: _Visit) -> None:
        earlier, self._visits[request.session_hash] = self._visits.get(request.session_hash), visit
        if earlier:
            earlier.job.stop(Notice(_CANCELLED))

    def _stop(self, request: gr.Request, visit: _Visit, notice: Notice) -> None:
        visit.job.stop(notice)
        self._visits[request.session_hash] = replace(visit, moved_from=None)

    def _forget_expired(self) -> None:
        for session, visit in list(self._visits.items()):
            if visit.is_expired and self._visits.get(session) is visit:
                del self._visits[session]


def _slot(js_on_load: str | None = None, elem_classes: str | None = None) -> gr.HTML:
    return gr.HTML(
        "",
        html_template='<div class="foice">${value}</div>',
        js_on_load=js_on_load,
        apply_default_css=False,
        elem_classes=elem_classes,
    )


def _compared(fields: Sequence[Any]) -> list[Any]:
    """An empty field is None, "" or [], by whether it has been on screen."""
    return [field or None for field in fields]


def _acted() -> str:
    """Any new value has the page drawn again."""
    return secrets.token_hex(4)
