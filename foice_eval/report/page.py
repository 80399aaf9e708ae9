"""A run as one offline HTML file, and the parts of it that the app shows."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..results.runs import RunData
from ..text import eer_digits, joined, percent
from .cautions import about_coverage, about_figures, grouped_findings
from .colours import DARK, LIGHT, themed
from .figures.drawing import MARKERS
from .figures.galleries import further_galleries, main_galleries
from .observations import observations
from .sentences import conclusion
from .tables import detectors, ranking, results, slices
from .tables.audits import cue_tables
from .tables.formats import TEXT_FORMATS
from .tables.table import Table, varies
from .verdict import causes_of, verdicts

_MOST_CLIPS_NAMED = 200
_MOST_OPEN_ROWS = 20  # a longer table is folded

_TEMPLATES = Environment(
    loader=PackageLoader("foice_eval.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(percent=percent, eer_digits=eer_digits, themed=themed)
_TEMPLATES.globals.update(
    markers=MARKERS,
    light=LIGHT,
    dark=DARK,
    causes_of=causes_of,
    grouped_findings=grouped_findings,
    cue_tables=cue_tables,
)


@dataclass(frozen=True)
class Placed:
    table: Table
    is_folded: bool


def render(run: RunData) -> str:
    table = results.results_table(run)
    downloads = {
        each.title: (f"results.{each.ending}", b64encode(each.write_bare(table).encode()).decode())
        for each in TEXT_FORMATS.values()
    }
    return _TEMPLATES.get_template("report.html.jinja").render(
        run=run,
        title=_title(run),
        conclusion=conclusion(run),
        coverage=about_coverage(run),
        cautions=about_figures(run),
        observations=observations(run),
        verdicts=verdicts(run.study["cells"]) if run.study else [],
        reading=reading(run),
        overview=overview_tables(run),
        generators=generator_tables(run),
        slices=slice_tables(run),
        detectors=_detector_tables(run),
        main_galleries=main_galleries(run),
        further_galleries=further_galleries(run),
        downloads=downloads,
        most_clips_named=_MOST_CLIPS_NAMED,
    )


def _title(run: RunData) -> str:
    title = "Deepfake detection results"
    if run.study:
        title = f"What fine-tuning on {joined(run.study['on'])} gains and loses"
    return f"Trial: {title}" if run.provenance.get("limit") else title


def reading(run: RunData) -> list[str]:
    """How the tables behind the run were read."""
    datasets = run.provenance.get("datasets", [])
    lines = [f"{each['name']}: {line}" for each in datasets for line in each.get("reading", [])]
    return [*run.provenance.get("reading", []), *lines]


def overview_tables(run: RunData) -> list[Placed]:
    """A table that would only repeat another is left out."""
    pooled = results.pooled_table(run) if results.has_several_generators(run) else results.results_table(run)
    is_long = len(pooled) > _MOST_OPEN_ROWS // 2 and varies(run, "dataset")
    wide = [Placed(ranking.wide_table(run), is_folded=False)] if is_long else []
    board = ranking.leaderboard_table(run)
    # In a study the tables of changes say more than either.
    is_study = bool(run.study and run.study["cells"])
    return [
        *wide,
        Placed(pooled, is_folded=is_long or is_study),
        *_placed([board], 0 if is_study else _MOST_OPEN_ROWS),
    ]


def generator_tables(run: RunData) -> list[Placed]:
    if not results.has_several_generators(run):
        return _placed([slices.own_corpus_table(run)])
    whole, worst = results.results_table(run), results.generators_table(run)
    tables = [worst, whole] if len(worst) < len(whole) else [whole]
    return _placed([*tables, slices.own_corpus_table(run)])


def slice_tables(run: RunData) -> list[Placed]:
    tables = [slices.by_table(run), *slices.cross_matrices(run), slices.cross_summary_table(run)]
    return _placed(tables)


def _detector_tables(run: RunData) -> list[Placed]:
    figures = [
        detectors.shortcuts_table(run),
        detectors.mistakes_table(run),
        detectors.operating_points_table(run),
    ]
    return [*_placed([detectors.detectors_table(run)]), *_placed(figures, most_open_rows=0)]


def _placed(tables: list[Table], most_open_rows: int = _MOST_OPEN_ROWS) -> list[Placed]:
    return [Placed(table, len(table) > most_open_rows) for table in tables if table]


def render_part(name: str, *arguments: Any) -> str:
    """One macro of parts.html.jinja, for the app to show."""
    return str(getattr(_TEMPLATES.get_template("parts.html.jinja").module, name)(*arguments))


def stylesheet() -> str:
    return _TEMPLATES.get_template("report.css").render()
