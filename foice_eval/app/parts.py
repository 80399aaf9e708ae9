"""What a tab shows when its job has ended, and the templates that draw it."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import PackageLoader

from foice_eer_metric.problems import speaking

from ..report import page
from .store import Folder, is_expired

if TYPE_CHECKING:
    from .run_view import RunView

TEMPLATES = page.TEMPLATES.overlay(loader=PackageLoader("foice_eval.app"))


class Offer(NamedTuple):
    """A button that changes some fields, by name, and asks again."""

    label: str
    changes: Mapping[str, Any]


@dataclass(frozen=True)
class Result:
    headline: str  # HTML, which screen readers announce
    details: str
    folders: list[Folder]  # all that it needs
    offers: Sequence[Offer] = ()
    view: "RunView | None" = None  # of a run, whose threshold can move
    distribution: str = ""  # of its scores, beside the slider
    id: str = field(default_factory=secrets.token_hex)

    @property
    def is_expired(self) -> bool:
        return any(is_expired(folder.path) for folder in self.folders)


def part(name: str, *arguments: Any) -> str:
    """One macro of the Space's parts.html.jinja."""
    return str(getattr(TEMPLATES.get_template("parts.html.jinja").module, name)(*arguments))


def naming_controls(labels: Mapping[str, str]) -> AbstractContextManager[None]:
    """Within the block, a message names an option by its label on the page."""

    def language(name: str, value: Any) -> str:
        if name not in labels:
            return f"--{name.replace('_', '-')} (on the command line)"
        if value is ... or isinstance(value, bool):
            return f'"{labels[name]}"'
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        return f'{text} under "{labels[name]}"'

    return speaking(language)
