"""A run as one offline HTML page, and the parts of that page for the Space and for notebooks."""

from base64 import b64encode
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from foice_dataset import Audit
from foice_dataset.support.privacy import shareable, shareable_path

from ..results.run import Run
from ..text import counted, joined, some
from . import wording
from .charts import det, distribution_panel, distributions, snr_sweep
from .colours import COLOURS
from .drawing import MOST_PANELS, to_svg
from .exports import table_text
from .opening import open_with
from .tables.builders import build_table, table_names
from .tables.formats import TEXT_FORMATS
from .tables.table import Column, Table, column

_MOST_ROWS = 60  # of a table
_MOST_CLIPS_NAMED = 50
_MOST_DISTRIBUTIONS = 4  # in the small picture
_SHOWN = ("changes", "cross-summary", "by", "wide", "pooled", "generators", "own-corpus", "shortcuts")
_SHOWN_OUTSIDE_A_STUDY = ("leaderboard", "mistakes", "operating-points")
_NEED_SEVERAL = {"generators": "generator", "wide": "dataset"}
_DOWNLOADS = ("results", "pooled", "changes", "leaderboard", "by", "cross", "cross-summary", "own-corpus")

TEMPLATES = Environment(
    loader=PackageLoader("foice_eval.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(counted=counted, shareable=shareable, shareable_path=shareable_path)
TEMPLATES.globals.update(
    colours=COLOURS,
    to_svg=to_svg,
    most_rows=_MOST_ROWS,
    most_panels=MOST_PANELS,
    most_clips=_MOST_CLIPS_NAMED,
)


def render(run: Run) -> str:
    scores = "" if open_with(run).picture is None else _part("charts", [distributions(run)])
    folded = [tables(run), scores, charts(run), details(run)]
    return TEMPLATES.get_template("report.html.jinja").render(
        title=_title(run), opening=opening(run), folded=folded, downloads=_downloads(run)
    )


def notebook_view(run: Run) -> str:
    return f'<style>{stylesheet()}</style><div class="foice">{opening(run)}{tables(run)}</div>'


def stylesheet() -> str:
    """For the parts below, which belong inside an element of the class `foice`."""
    return TEMPLATES.get_template("report.css").render()


def opening(run: Run, with_scores: bool = True) -> str:
    """The first screen. With nothing to compare, `with_scores` makes `distribution` its picture."""
    found = open_with(run)
    scores = distribution(run) if with_scores and found.picture is None else ""
    return _part("opening", found, scores, wording.describe_test(run), wording.limits(run, advise=True))


def distribution(run: Run) -> str:
    """One small picture of the scores, with the threshold marked."""
    panel = distribution_panel(run, run.pooled[:_MOST_DISTRIBUTIONS])
    return f'<figure class="scores">{to_svg(panel, "Score distributions")}</figure>'


def tables(run: Run) -> str:
    """Folded. A table that would only repeat another is left out."""
    repeats = {name for name, key in _NEED_SEVERAL.items() if not wording.varies(run, key)}
    found = set(table_names(run)) - repeats
    wanted = _SHOWN if run.study else _SHOWN + _SHOWN_OUTSIDE_A_STUDY
    return _part("tables", [build_table(run, name) for name in wanted if name in found])


def charts(run: Run) -> str:
    """Folded, and the same at any threshold."""
    return _part("charts", [det(run), snr_sweep(run)])


def details(run: Run) -> str:
    """Folded: the audit, the clips that were left out, and how the run was made."""
    audits = [(name, wording.describe_audit(each), _cues(each)) for name, each in run.audits.items()]
    return _part("details", audits, run.skipped, wording.doubtful_clips(run), _detectors(run), _facts(run))


def _part(name: str, *arguments: Any) -> str:
    return str(getattr(TEMPLATES.get_template("parts.html.jinja").module, name)(*arguments))


def _title(run: Run) -> str:
    if run.study:
        bases = some(dict.fromkeys(row.get("base", row["detector"]) for row in run.results))
        return f"Fine-tuning {bases} on {joined(run.study['on'])}: what is gained and forgotten"
    datasets = [name for name in run.scores.dataset.unique() if wording.is_named(name)]
    title = f"Deepfake detection results: {some(run.thresholds)}"
    return f"{title} on {some(datasets)}" if datasets else title


def _downloads(run: Run) -> dict[str, str]:
    """Each file's content in Base64, by its name."""
    wanted = [(name, "csv") for name in _DOWNLOADS if name in table_names(run)]
    wanted += [("paper", "latex"), ("paper", "markdown")]
    return {
        f"{name}.{TEXT_FORMATS[form].ending}": b64encode(table_text(run, name, form).encode()).decode()
        for name, form in wanted
    }


def _cues(audit: Audit) -> Table:
    eers = pd.DataFrame.from_dict(audit["cue_eer"], orient="index", dtype=float)
    columns = [column(eers[[cue]].set_axis(["eer"], axis=1), "eer", title=cue.capitalize()) for cue in eers]
    note = f"The EER in percent of each cue alone, on {audit['condition']} audio. 50 gives nothing away."
    return Table("Cues", eers, [Column("Generator", list(eers.index)), *columns], note)


def _detectors(run: Run) -> Table:
    rows, machines = [], set()
    for name, detector in run.provenance["detectors"].items():
        trained_on = [some(seen, 8)] if (seen := detector["generators_seen"]) else []
        if not detector["training_data_known"]:
            trained_on.append("the rest is unknown" if seen else "unknown")
        row: dict[str, Any] = {"detector": name, "threshold": run.thresholds[name].description}
        row |= {"trained_on": "; ".join(trained_on) or None, "parameters": detector.get("parameters")}
        if speed := detector.get("speed"):
            row["times_real_time"] = speed["times_real_time"]
            machines.add(speed["this_machine"])
        rows.append(row)
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    note = f"Speed was measured on {joined(sorted(machines))}." if machines else ""
    return Table("Detectors", frame, [column(frame, key) for key in frame], note)


def _facts(run: Run) -> list[tuple[str, str]]:
    made = run.provenance
    facts = [("Command", made.get("command", "")), ("Scores", " ".join(made.get("reading", [])))]
    for dataset in made.get("datasets", []):
        said = [f"The {made.get('split', 'test')} split of {dataset['name']}.", *dataset.get("reading", [])]
        facts += [
            ("Dataset", " ".join(said)),
            ("Conditions", wording.describe_conditions(dataset["conditions"])),
        ]
    method = {"interpolated": "Interpolated between thresholds.", "nearest": "At the nearest threshold."}
    units = joined(sorted({row["resampled"] for row in run.pooled}), "or")
    facts += [("EER", method[made["method"]]), ("Intervals", f"By resampling {units}.")]
    return [
        (name, text) for name, text in dict.fromkeys([*facts, ("Version", made.get("version", ""))]) if text
    ]
