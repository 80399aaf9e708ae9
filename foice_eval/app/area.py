"""Where a tab shows its result.

The server holds one job for each visitor. Buttons and fields only start, stop or replace that job, and
`_draw` alone writes to the page, so that a late answer can never show under a newer question.
"""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import gradio as gr
from gradio.components import Component

from . import limits
from .jobs import Job, Lane, Notice
from .parts import Result, part
from .run_view import RunView
from .slider import PRESETS, Slider
from .space import Space

# Gradio's queue answers through a stream, and reloads the page when that breaks. These are plain requests,
# which space.js sends in order and repeats until they arrive.
PAGE_ONLY: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "queue": False}
_BUSY_SECONDS, _IDLE_SECONDS = 0.4, 10  # between two looks at the job
_CANCELLED = "Cancelled, so there is no result."

Fields = dict[str, Any]


@dataclass
class _Visit:
    fields: Fields | None  # what was asked
    job: Job[Result]
    moving: RunView | None = None  # where the job only moves the threshold
    last_seen: float = field(default_factory=time.monotonic)

    @property
    def is_expired(self) -> bool:
        outcome = self.job.outcome
        return outcome is not None and outcome.is_expired


class ResultArea:
    """Create it in a layout, below the fields. It adds the buttons, and all that follows them."""

    def __init__(
        self,
        space: Space,
        verb: str,
        fields: Mapping[str, Component],
        work: Callable[..., Result],
        lane: Lane,
    ) -> None:
        """`work` takes the fields' values by name."""
        self._space, self._verb, self._fields, self._work, self._lane = space, verb, fields, work, lane
        self._visits: dict[str | None, _Visit] = {}  # by session
        space.sweeps.append(self._forget_expired)

        with gr.Row(elem_classes="buttons"):
            start = gr.Button(verb, variant="primary", scale=3, min_width=120)
            self._cancel_button = gr.Button("Cancel", min_width=90, interactive=False)
        with gr.Column(elem_classes="result"):
            self._progress = _slot("job")
            self._headline = _slot("headline", "announce(element, watch); keepFolds(element, watch)")
            with gr.Row(elem_classes="offers"):
                self._offers = [gr.Button(visible=False, size="md") for _ in range(2)]
            with gr.Row(visible=False, elem_classes="threshold") as self._controls:
                with gr.Column(min_width=280):
                    self._slider = gr.Slider(-10, 10, 0, buttons=[])
                    with gr.Row(elem_classes="presets") as self._presets:
                        presets = [gr.Button(name, size="sm", min_width=80) for name in PRESETS]
                with gr.Column(min_width=280):
                    self._distribution = _slot("distribution")
            self._details = _slot("details", "keepFolds(element, watch)")
        self._on_page = gr.Textbox("", visible=False)  # the id of the job or outcome that the page shows
        self._timer = gr.Timer(_BUSY_SECONDS, active=False)

        values = list(fields.values())
        self._on([start.click], self._start, values)
        self._on([self._cancel_button.click], self._cancel)
        self._on([each.change for each in values], self._withdraw, values, "always_last")  # type: ignore[attr-defined]
        # Unprocessed, since Gradio would refuse a typed number that is past the slider's end.
        self._on([self._slider.input], self._slide, [self._slider], "always_last", preprocess=False)
        for preset in presets:
            self._on([preset.click], self._choose_preset, [preset])
        for button in self._offers:
            self._on(
                [button.click(self._accept_offer, button, values, **PAGE_ONLY).success], self._start, values
            )
        self._on([self._timer.tick], lambda request: None, mode="once")
        space.page.unload(self._cancel_unless_back)

    def add_examples(self, place: gr.Row, examples: Mapping[str, Fields]) -> None:
        """Buttons that fill in fields and start. The files of `gr.Examples` would be swept away."""
        with place:
            for label, values in examples.items():
                button = gr.Button(label, size="sm", scale=0, min_width=0)
                updates = {self._fields[name]: value for name, value in values.items()}
                filled = button.click(lambda own=updates: dict(own), None, list(updates), **PAGE_ONLY)
                self._on([filled.success], self._start, list(self._fields.values()))

    def _on(
        self,
        triggers: list[Any],
        action: Callable[..., None],
        inputs: list[Any] | None = None,
        mode: str = "multiple",
        preprocess: bool = True,
    ) -> None:
        def act_and_draw(request: gr.Request, on_page: str, *values: Any) -> Any:
            action(request, *values)
            return self._draw(request, on_page)

        slots = [self._progress, self._headline, self._distribution, self._details]
        controls = [self._cancel_button, self._controls, self._slider, self._presets, *self._offers]
        for trigger in triggers:
            trigger(
                act_and_draw,
                [self._on_page, *(inputs or [])],
                [*slots, *controls, self._on_page, self._timer],
                trigger_mode=mode,
                preprocess=preprocess,
                **PAGE_ONLY,
            )

    def _start(self, request: gr.Request, *values: Any) -> None:
        visit, asked = self._visit(request), self._comparable(values)
        is_repeat = visit and visit.fields == asked and not visit.moving
        if not (visit and is_repeat) or isinstance(visit.job.outcome, Notice):
            work = partial(self._work, **dict(zip(self._fields, values, strict=True)))
            self._replace(request, _Visit(asked, self._space.jobs.start(work, self._lane)))

    def _cancel(self, request: gr.Request) -> None:
        if (visit := self._visit(request)) and visit.job.outcome is None and not visit.moving:
            visit.job.stop(Notice(_CANCELLED))

    def _cancel_unless_back(self, request: gr.Request) -> None:
        """A lost connection looks like leaving, so the visitor has a while to return."""
        left = time.monotonic()

        def cancel() -> None:
            if (visit := self._visit(request)) and visit.last_seen <= left + 1:
                self._cancel(request)

        timer = threading.Timer(limits.OFFLINE_SECONDS, cancel)
        timer.daemon = True
        timer.start()

    def _withdraw(self, request: gr.Request, *values: Any) -> None:
        if (visit := self._visit(request)) and visit.fields not in (None, self._comparable(values)):
            text = f"The files or settings have changed. Press {self._verb} for a new result."
            if isinstance(outcome := visit.job.outcome, Notice) and outcome.is_error:
                text += f"\nThe last attempt failed: {outcome.text}"  # its advice is still being followed
            visit.job.stop(Notice(text))
            visit.fields = visit.moving = None

    def _accept_offer(self, request: gr.Request, label: str) -> Any:
        outcome = visit.job.outcome if (visit := self._visit(request)) else None
        for offer in outcome.offers if isinstance(outcome, Result) else ():
            if offer.label == label:
                return {self._fields[name]: value for name, value in offer.changes.items()}
        return gr.skip()

    def _slide(self, request: gr.Request, position: Any) -> None:
        if isinstance(position, int | float) and math.isfinite(position):  # not while its box is empty
            self._move(request, lambda slider: slider.move_to(position))

    def _choose_preset(self, request: gr.Request, name: str) -> None:
        self._move(request, lambda slider: slider.choose_preset(name))

    def _move(self, request: gr.Request, change: Callable[[Slider], Slider]) -> None:
        if not (visit := self._visit(request)):
            return
        outcome = visit.job.outcome
        if view := outcome.view if isinstance(outcome, Result) else visit.moving:
            job = self._space.jobs.start(
                lambda: replace(view, slider=change(view.slider)).show(self._space.store)
            )
            self._replace(request, _Visit(visit.fields, job, view))

    def _draw(self, request: gr.Request, on_page: str) -> Any:
        if not (visit := self._visit(request)):
            text = (
                f"This has expired: nothing is kept past {limits.KEEP_MINUTES} minutes, or past a restart. "
                f"Press {self._verb} to start again."
            )
            return self._ended(Notice(text, id="")) if on_page else gr.skip()
        visit.last_seen = time.monotonic()
        if (outcome := visit.job.outcome) is not None:
            return self._ended(outcome) if outcome.id != on_page else gr.skip()
        updates: dict[Any, Any] = {self._progress: part("progress", visit.job.progress)}
        if visit.job.id != on_page:
            updates |= {self._on_page: visit.job.id, self._timer: gr.Timer(_BUSY_SECONDS, active=True)}
            # While a threshold moves, the last result stays in place, dimmed, under the visitor's hand.
            if not visit.moving:
                updates |= self._showing(Result("", "", [])) | {
                    self._cancel_button: gr.Button(interactive=True)
                }
        return updates

    def _ended(self, outcome: Result | Notice) -> dict[Any, Any]:
        updates = {
            self._progress: "",
            self._on_page: outcome.id,
            self._timer: gr.Timer(_IDLE_SECONDS, active=isinstance(outcome, Result)),
            self._cancel_button: gr.Button(interactive=False),
        }
        if isinstance(outcome, Notice):
            outcome = Result(
                part("notice", self._space.store.without_paths(outcome.text), outcome.is_error), "", []
            )
        return updates | self._showing(outcome)

    def _showing(self, result: Result) -> dict[Any, Any]:
        updates: dict[Any, Any] = {
            self._headline: result.headline,
            self._distribution: result.distribution,
            self._details: result.details,
            self._controls: gr.Row(visible=result.view is not None),
            self._presets: gr.Row(visible=result.view is not None and result.view.slider.has_presets),
        }
        updates |= {button: gr.Button(visible=False) for button in self._offers}
        for button, offer in zip(self._offers, result.offers, strict=False):
            updates[button] = gr.Button(offer.label, visible=True)
        if result.view and not result.view.slider.is_as_typed:
            updates[self._slider] = gr.Slider(**result.view.slider.control._asdict())
        return updates

    def _visit(self, request: gr.Request) -> _Visit | None:
        visit = self._visits.get(request.session_hash)
        return None if visit is None or visit.is_expired else visit

    def _replace(self, request: gr.Request, visit: _Visit) -> None:
        earlier, self._visits[request.session_hash] = self._visits.get(request.session_hash), visit
        if earlier:
            earlier.job.stop(Notice(_CANCELLED))

    def _comparable(self, values: tuple[Any, ...]) -> Fields:
        """An empty field is None, "" or [], by whether it has been on screen."""
        return {name: value or None for name, value in zip(self._fields, values, strict=True)}

    def _forget_expired(self) -> None:
        for session, visit in list(self._visits.items()):
            if visit.is_expired and self._visits.get(session) is visit:
                del self._visits[session]


def _slot(name: str, js_on_load: str | None = None) -> gr.HTML:
    template = '<div class="foice">${value}</div>'
    return gr.HTML(
        "", html_template=template, js_on_load=js_on_load, apply_default_css=False, elem_classes=name
    )
