"""A run's result: the sentences, charts, tables, mistakes and downloads, all at one set of thresholds."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from foice_dataset.audio import decode, encode
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.progress import examples

from ...report import page
from ...report.cautions import about_coverage, about_figures
from ...report.figures.galleries import further_galleries, main_galleries
from ...report.observations import observations
from ...report.page import render, render_part
from ...report.sentences import conclusion
from ...report.tables.formats import TEXT_FORMATS
from ...report.tables.notes import thresholds_in_full
from ...results.mistakes import worst_mistakes
from ...results.runs import REPORT, RESULTS, SCORES, RunData, write_run
from ...workflows.export import export
from .. import limits
from ..inputs.score_files import without_flags
from ..jobs import step
from ..store import Folder, Store, link_to
from .result import Result, part
from .thresholds import Measurement, Moved

DATA = "data"  # the built dataset, within its folder
_MISTAKES = 3
_MOST_OPEN_SKIPPED = 10  # a longer list is folded
_RUN_FILES = {REPORT: "Report", RESULTS: "JSON", SCORES: "Scores"}


class Mistake(NamedTuple):
    caption: str
    link: str | None  # to its audio, which a score file lacks


class Download(NamedTuple):
    title: str
    name: str
    link: str


def shown(moved: Moved, store: Store) -> Result:
    measurement, run = moved.measurement, moved.run
    facts = _facts(measurement, run)
    reading = page.reading(run)
    # So that the report and the JSON say what the page says.
    stated = [f"{name}: {text}." for name, text in facts.items()]
    run = replace(
        run, provenance={**run.provenance, "reading": [*stated, *run.provenance.get("reading", [])]}
    )
    step("Drawing")
    folder = store.new_folder()
    tables = [*page.overview_tables(run), *page.generator_tables(run), *page.slice_tables(run)]
    headline = [
        render_part("summary", conclusion(run), about_coverage(run)),
        _skipped(run),
        part("facts", facts),
        render_part("reading", reading),
    ]
    details = [
        render_part("charts", main_galleries(run), []),
        render_part("warnings", about_figures(run)),
        part("findings", observations(run)),
        render_part("tables", tables),
        render_part("charts", [], further_galleries(run)),
        part("mistakes", _mistakes(run, measurement.data, folder)),
        without_flags(render_part("audits", run.audits), measurement.controls),
    ]
    step("Writing the report")
    downloads = part("downloads", _downloads(run, folder))
    folders = [folder, measurement.data] if measurement.data else [folder]
    return Result("".join(headline), "".join([downloads, *details]), folders, moved)


def _facts(measurement: Measurement, run: RunData) -> Mapping[str, str]:
    labels = run.scores.drop_duplicates(["dataset", "id"]).label
    return {
        "Files": measurement.files,
        "Detector" if len(run.thresholds) == 1 else "Detectors": examples(run.thresholds, 6),
        "Clips": f"{(labels == 0).sum():,} real and {(labels == 1).sum():,} fake",
        "Decisions": f"at {thresholds_in_full(run, run.pooled)}",
    }


def _skipped(run: RunData) -> str:
    if len(run.skipped) > _MOST_OPEN_SKIPPED:
        return render_part("clips", "Skipped, and why", run.skipped, limits.ZIP_ENTRIES)
    return part("findings", [f"Skipped {each['id']}: {each['reason']}." for each in run.skipped])


def _mistakes(run: RunData, data: Folder | None, folder: Folder) -> list[Mistake]:
    worst = list(worst_mistakes(run).drop_duplicates("id").head(_MISTAKES).itertuples())
    audio = _stored_audio(data, {(clip.id, clip.condition) for clip in worst}) if data else {}
    mistakes = []
    for place, clip in enumerate(worst, 1):
        error = f"{clip.generator} called real" if clip.label else "real called fake"
        caption = f"{Path(clip.id).name}: {error}"
        link = None
        if stored := audio.get((clip.id, clip.condition)):
            caption += f" by {clip.detector} in {clip.condition} audio, at {clip.score:+.1f}"
            link = folder.add(f"mistake-{place}.flac", encode(decode(stored)))
        mistakes.append(Mistake(caption, link))
    return mistakes


def _stored_audio(data: Folder, wanted: set[tuple[str, str]]) -> dict[tuple[str, str], bytes]:
    dataset = BuiltDataset.open(data.path / DATA)
    clips = dataset.clips(dataset.select("test"))
    return {key: clip.audio for clip in clips if (key := (clip.id, clip.condition)) in wanted}


def _downloads(run: RunData, folder: Folder) -> list[Download]:
    write_run(run, render(run), folder.path)
    downloads = [Download(title, name, link_to(folder.path / name)) for name, title in _RUN_FILES.items()]
    for format, each in TEXT_FORMATS.items():
        # Named, so that the table comes with the note that gives its threshold.
        text = export(run, table="results", format=format)  # type: ignore[arg-type]
        name = f"results.{each.ending}"
        downloads.append(Download(each.title, name, folder.add(name, str(text).encode())))
    return downloads
