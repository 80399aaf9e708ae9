"""A run on the page: the report's own parts, its mistakes to listen to, and its downloads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from foice_dataset.audio import decode, encode
from foice_dataset.storage import BuiltDataset

from ..report import page
from ..report.exports import table_text
from ..report.tables.formats import TEXT_FORMATS
from ..results.run import Run
from ..results.storage import REPORT, RESULTS, SCORES
from .jobs import step
from .parts import Offer, Result, naming_controls, part
from .slider import Slider
from .store import Folder, Store, link_to

DATA = "data"  # the built dataset, within its folder
_MISTAKES = 3
_RUN_FILES = {REPORT: "Report", RESULTS: "JSON", SCORES: "Scores"}


class Mistake(NamedTuple):
    caption: str
    link: str


class Download(NamedTuple):
    title: str
    name: str
    link: str


@dataclass(frozen=True)
class RunView:
    slider: Slider
    facts: Mapping[str, str]  # about what was asked
    labels: Mapping[str, str]  # of the controls that advice may name
    charts: str  # which no threshold changes
    data: Folder | None
    offers: Sequence[Offer]

    @classmethod
    def of(
        cls,
        run: Run,
        facts: Mapping[str, str],
        labels: Mapping[str, str],
        data: Folder | None = None,
        offers: Sequence[Offer] = (),
    ) -> "RunView":
        # So that the report and the JSON say what the page says.
        reading = [*(f"{name}: {text}." for name, text in facts.items()), *run.provenance.get("reading", [])]
        run = replace(run, provenance=run.provenance | {"reading": reading})
        step("Drawing")
        return cls(Slider(run, run.thresholds), facts, labels, page.charts(run), data, offers)

    def show(self, store: Store) -> Result:
        run, folder = self.slider.run.at(self.slider.thresholds), store.new_folder()
        step("Writing the report")
        with naming_controls(self.labels):
            skipped = [f"{each['id']}: {each['reason']}" for each in run.skipped]
            headline = page.opening(run, with_scores=False) + part("facts", self.facts, skipped)
            details = [
                part("downloads", _write_downloads(run, folder)),
                part("mistakes", _mistakes(run, self.data, folder) if self.data else []),
                page.tables(run),
                self.charts,
                page.details(run),
            ]
        folders = [folder, self.data] if self.data else [folder]
        return Result(headline, "".join(details), folders, self.offers, self, page.distribution(run))


def _mistakes(run: Run, data: Folder, folder: Folder) -> list[Mistake]:
    worst = list(run.mistakes.drop_duplicates("id").head(_MISTAKES).itertuples())
    dataset, wanted = BuiltDataset.open(data.path / DATA), {(clip.id, clip.condition) for clip in worst}
    clips = dataset.clips(dataset.select("test"))
    audio = {key: clip.audio for clip in clips if (key := (clip.id, clip.condition)) in wanted}
    mistakes = []
    for place, clip in enumerate(worst, 1):
        error = f"{clip.generator} called real" if clip.label else "real called fake"
        caption = f"{Path(clip.id).name}: {error} by {clip.detector}, in {clip.condition} audio"
        sound = encode(decode(audio[clip.id, clip.condition]))
        mistakes.append(Mistake(caption, folder.add(f"mistake-{place}.flac", sound)))
    return mistakes


def _write_downloads(run: Run, folder: Folder) -> list[Download]:
    run.save(folder.path)
    downloads = [Download(title, name, link_to(folder.path / name)) for name, title in _RUN_FILES.items()]
    for format, each in TEXT_FORMATS.items():
        name = f"results.{each.ending}"
        downloads.append(
            Download(each.title, name, folder.add(name, table_text(run, "results", format).encode()))
        )
    return downloads
