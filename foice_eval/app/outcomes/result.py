"""The one result from which everything in a tab, and in its downloads, comes."""

import secrets
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..store import Folder, is_expired

if TYPE_CHECKING:
    from .thresholds import Moved

TEMPLATES = Environment(
    loader=PackageLoader("foice_eval.app"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Result:
    headline: str  # HTML, which screen readers announce
    details: str
    folders: list[Folder]  # all that it needs
    thresholds: "Moved | None" = None  # of a run, whose threshold can move
    id: str = field(default_factory=secrets.token_hex)

    @property
    def is_expired(self) -> bool:
        return any(is_expired(folder.path) for folder in self.folders)


def part(name: str, *arguments: Any) -> str:
    """One macro of the Space's parts.html.jinja."""
    return str(getattr(TEMPLATES.get_template("parts.html.jinja").module, name)(*arguments))
