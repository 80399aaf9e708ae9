"""A run as one offline HTML file."""

from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..results.runs import RunData
from ..text import percent
from . import figures
from .sentences import cautions, conclusion
from .tables.formats import TEXT_FORMATS
from .tables.results import results_table

_MOST_SKIPPED_SHOWN = 200

_TEMPLATES = Environment(
    loader=PackageLoader("foice_eval.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["percent"] = percent
_TEMPLATES.filters["pick"] = lambda row, *keys: tuple(row[key] for key in keys)


def render(run: RunData) -> str:
    downloads = {
        each.title: (
            f"results.{each.ending}",
            b64encode(each.write_bare(results_table(run)).encode()).decode(),
        )
        for each in TEXT_FORMATS.values()
    }
    return _TEMPLATES.get_template("report.html.jinja").render(
        run=run,
        conclusion=conclusion(run),
        cautions=cautions(run),
        table=results_table(run),
        galleries=figures.galleries(run),
        downloads=downloads,
        most_skipped_shown=_MOST_SKIPPED_SHOWN,
    )


def render_part(name: str, *arguments: Any) -> str:
    """One macro of parts.html.jinja, for the app to show."""
    return str(getattr(_TEMPLATES.get_template("parts.html.jinja").module, name)(*arguments))


def stylesheet() -> str:
    return _TEMPLATES.get_template("report.css").render()
