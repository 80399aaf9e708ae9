"""A run: scores, their thresholds, the figures measured from them, and how it was all made."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import pandas as pd

from foice_dataset import Audit
from foice_dataset.clips import Skipped
from foice_dataset.support.outputs import claim
from foice_dataset.support.progress import examples
from foice_eer_metric import InputError

from . import storage
from .comparing.leaderboard import Standing, leaderboard
from .comparing.study import Study
from .measuring import MEASURED, measure_tables
from .merging import merge_runs
from .records import CrossRow, CrossSummary, Provenance, ResultRow, ShortcutRow, SliceRow
from .rows import SCORE_COLUMNS, WRITTEN_SCORE, resolve_slices, row_name
from .thresholds import Threshold, ThresholdSource

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .comparing.gate import Gate

# No threshold bears on these, but one changes how the resamples are drawn.
_FIXED_INTERVALS = ("eer_interval", "auc_interval", "miss_rate_interval", "min_dcf_interval")


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """What `evaluate`, `metrics` and `study` return. `Run.open(folder)` reads a stored one.

    Attributes:
        scores: A row for each detector, dataset, condition and clip. A higher score means fake.
        results: A row of figures for each detector, dataset, generator and condition.
        provenance: How the run was made.
        skipped: The clips that were left out, with the reasons.
        study: What fine-tuning changed, in a study.
        pooled: The same as `results`, with all generators together.
        by: A row for each slice that `by` asked for.
        cross: A row for each group of real clips and generator that `cross` asked for.
        cross_summary: For each such group, the mean and the worst generator, and its false alarms.
        own_corpus: Each generator against the real clips of its own corpus.
        leaderboard: The detectors' ranks in each condition.
        shortcuts: How each detector's scores move with silence, loudness and bandwidth, on request.
        audits: Each dataset's shortcuts and leaks. `audit` is the first one's.
        gate: Whether the results met `baseline` and the limits on their rates, where any was given.
    """

    scores: pd.DataFrame
    results: list[ResultRow]
    provenance: Provenance
    skipped: list[Skipped] = field(default_factory=list)
    study: Study | None = None
    pooled: list[ResultRow] = field(default_factory=list)
    by: list[SliceRow] = field(default_factory=list)
    cross: list[CrossRow] = field(default_factory=list)
    cross_summary: list[CrossSummary] = field(default_factory=list)
    own_corpus: list[CrossRow] = field(default_factory=list)
    leaderboard: list[Standing] = field(default_factory=list)
    shortcuts: list[ShortcutRow] = field(default_factory=list)
    audits: dict[str, Audit] = field(default_factory=dict)
    gate: "Gate | None" = None

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Read a run that this release or an earlier one saved."""
        scores, record = storage.read_run(Path(folder))
        return cls(scores, **{each.name: record[each.name] for each in fields(cls)[1:]})

    @staticmethod
    def from_scores(
        scores: pd.DataFrame, thresholds: Mapping[str, Threshold], provenance: Provenance | None = None
    ) -> "Run":
        """Measure a table that has the columns of `Run.scores`, with a threshold for each detector."""
        return measure_run(unmeasured_run(scores, thresholds, provenance or {}))

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write `scores.parquet`, `results.json` and `report.html`. An earlier run moves to `previous/`."""
        from ..report.page import render

        run = _without_paths(self)
        with claim(Path(folder), storage.RUN, overwrite) as output:
            storage.write_run(output, run.scores, run.record, render(run))

    def at(
        self,
        threshold: float | Threshold | Mapping[str, float | Threshold],
        source: ThresholdSource = "given",
    ) -> Self:
        """The run at another threshold, or at one for each detector. A number is on the user's own scale.

        A study's findings, the gate and the shortcuts hold only for the old thresholds, and are left out.
        """
        wanted = threshold if isinstance(threshold, Mapping) else dict.fromkeys(self.thresholds, threshold)
        if unknown := wanted.keys() - self.thresholds.keys():
            message = f"The run has no detector {min(unknown)!r}; it has {examples(self.thresholds, 8)}."
            raise InputError(message, "unknown_detector", name=min(unknown))
        moved = {
            name: each if isinstance(each, Threshold) else self.thresholds[name].moved_to(each, source)
            for name, each in wanted.items()
        }
        if all(
            self.threshold_of(row) == moved[row["detector"]]
            for row in self.pooled
            if row["detector"] in moved
        ):
            return self
        provenance = storage.with_defaults(self.provenance, self.thresholds | moved)
        tables: dict[str, Any] = measure_tables(self.scores, provenance)
        for name in MEASURED:
            before = {row_name(row): row for row in getattr(self, name)}
            for row in tables[name]:
                old = before.get(row_name(row), row)
                row |= {key: old[key] for key in _FIXED_INTERVALS if key in old}
        return replace(self, provenance=provenance, study=None, gate=None, shortcuts=[], **tables)

    def merge(self, *others: "Run") -> "Run":
        """These runs as one. Detectors or datasets that share only a name are kept apart by a number."""
        if not others:
            return self
        whole = merge_runs([self, *others])
        return replace(whole, leaderboard=leaderboard(whole.scores, whole.pooled))

    def table(self, name: str = "results") -> pd.DataFrame:
        """One of the tables that `export` gives, such as "results", "pooled" or "leaderboard"."""
        from ..report.tables.builders import build_table

        return build_table(self, name).frame

    def plot(self, name: str = "det", ax: "Axes | None" = None) -> "Axes":
        """Draw "det", "distributions" or "overview" on matplotlib axes, by default new ones."""
        from ..report.charts import plot

        return plot(self, name, ax)

    @cached_property
    def thresholds(self) -> dict[str, Threshold]:
        """Each detector's threshold."""
        written, found = self.written_scores, {}
        for name, detector in self.provenance["detectors"].items():
            threshold = Threshold.from_record(detector)
            is_own = self.scores.detector == name
            scale = threshold.scale.among(written[is_own], self.scores.score[is_own])
            found[name] = replace(threshold, scale=scale)
        return found

    def threshold_of(self, row: Mapping[str, Any]) -> Threshold:
        """The threshold behind a row. Merged runs may have given a detector one for each dataset."""
        own = self.thresholds[row["detector"]]
        if (own.value, own.source) == (row["threshold"], row["threshold_source"]):
            return own
        return Threshold(row["threshold"], row["threshold_source"], own.scale)

    @property
    def written_scores(self) -> pd.Series:
        """The scores on the user's own scale, in the order of `scores`."""
        return self.scores.get(WRITTEN_SCORE, self.scores.score).fillna(self.scores.score)

    @property
    def mistakes(self) -> pd.DataFrame:
        """Each clip that a detector calls wrongly, once, sorted by its `margin` from the threshold."""
        values = {name: each.value for name, each in self.thresholds.items()}
        thresholds = self.scores.detector.map(values).astype(float)
        is_wrong = thresholds.notna() & ((self.scores.score >= thresholds) != (self.scores.label == 1))
        wrong = self.scores.assign(margin=(self.scores.score - thresholds).abs())[is_wrong]
        ranked = wrong.sort_values("margin", ascending=False, kind="stable")
        return ranked.drop_duplicates(["detector", "dataset", "id"])

    @property
    def is_score_file(self) -> bool:
        """Whether the scores were read from a file, and not computed from audio."""
        return "files" in self.provenance and "split" not in self.provenance

    @property
    def audit(self) -> Audit | None:
        """The audit of the first dataset."""
        return next(iter(self.audits.values()), None)

    @property
    def record(self) -> dict[str, Any]:
        """What `results.json` holds."""
        own = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        return {"format": storage.FORMAT, **own, "n_skipped": len(self.skipped), "audit": self.audit}

    def __repr__(self) -> str:
        named = [
            f"{column}s=[{examples(self.scores[column].unique())}]"
            for column in ("detector", "dataset", "condition")
        ]
        clips = self.scores.drop_duplicates(["dataset", "id"])
        eers = sorted(row["eer"] for row in self.pooled if row["eer"] is not None)
        span = " to ".join(dict.fromkeys(f"{eer:.2%}" for eer in eers[:1] + eers[-1:])) or None
        counts = f"real={(clips.label == 0).sum()}, fake={(clips.label == 1).sum()}"
        return f"Run({', '.join(named)}, {counts}, eer={span})"

    def _repr_html_(self) -> str:
        from ..report.page import notebook_view

        return notebook_view(self)


def unmeasured_run(
    scores: pd.DataFrame, thresholds: Mapping[str, Threshold], provenance: Provenance, **others: Any
) -> Run:
    """A run that has no figures yet, so that it can be merged or paired with another first."""
    scores = scores[[*SCORE_COLUMNS, *scores.columns.drop(SCORE_COLUMNS)]].reset_index(drop=True)
    return _without_paths(Run(scores, [], storage.with_defaults(provenance, thresholds), **others))


def measure_run(run: Run) -> Run:
    """The run with every figure that its provenance asks for."""
    made = run.provenance
    provenance = cast(Provenance, {**made, **resolve_slices(run.scores, made["by"], made["cross"])})
    tables: dict[str, Any] = measure_tables(run.scores, provenance)
    return replace(
        run, provenance=provenance, leaderboard=leaderboard(run.scores, tables["pooled"]), **tables
    )


def _without_paths(run: Run) -> Run:
    described = {name: getattr(run, name) for name in ("provenance", "skipped", "audits", "gate")}
    return replace(run, **storage.without_paths(described))
