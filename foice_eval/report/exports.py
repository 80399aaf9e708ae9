"""A run for other programs and documents: tables as text, figures, and score files for ASVspoof's scorers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pandas as pd
from scipy.special import logit

from foice_dataset.support.privacy import shareable_path
from foice_dataset.support.progress import track
from foice_dataset.tables import AUDIO_ENDING

from ..results.rows import systems
from ..results.run import Run
from .tables.builders import build_table
from .tables.formats import TEXT_FORMATS
from .wording import ERRORS, describe_thresholds, limits, titled

_LONGEST_PART = 60  # bytes of a file name, of which three must fit in 255
_ERROR_TITLES = ("FAR", "Missed fakes", "False alarms")
_OTHER_DECISIONS = {"FRR", "Mistake", "Flipped %"}  # titles of columns that depend on the threshold too


def table_text(run: Run, name: str, format: str, bare: bool = False) -> str:
    """The caption gives the thresholds and the limits. `bare` is for a document that has its own."""
    table = build_table(run, name)
    if bare:
        is_default = all(row["threshold_source"] == "default" for row in run.pooled)
        table, notes = replace(table, title=""), ["" if is_default else describe_thresholds(run)]
    else:
        has_errors = any(title.startswith(_ERROR_TITLES) for title in table.titles)
        needs_threshold = has_errors or _OTHER_DECISIONS.intersection(table.titles)
        notes = [
            table.note,
            ERRORS if has_errors else "",
            describe_thresholds(run) if needs_threshold else "",
        ]
        table = table if table.to_latex else replace(table, title=titled(run, table.title))
    note = " ".join(filter(None, [*notes, *limits(run)]))
    table = replace(table, note=note, label=table.label or f"tab:{name}")
    return TEXT_FORMATS[format].write(table)


def figure_files(run: Run, formats: Sequence[str]) -> dict[str, bytes]:
    # Matplotlib takes a second to import, which printing a table should not pay.
    from .charts import all_charts
    from .drawing import to_images

    return {
        f"figures/{chart.name}.{kind}": data
        for chart in track(all_charts(run), "Drawing", unit="figure")
        for kind, data in to_images(
            replace(chart, title=titled(run, chart.title)), formats, limits(run)
        ).items()
    }


def asvspoof_files(run: Run) -> dict[str, bytes]:
    """Each scorer's files, for each detector, dataset and condition, since each may have its own clips."""
    files: dict[str, bytes] = {}
    names: list[str] = []
    for clips in systems(run.scores):
        first = clips.iloc[0]
        name = "_".join(map(_file_name, (first.detector, first.dataset, first.condition)))
        # Some file systems ignore letter case. No such name has a tilde of its own.
        repeats = names.count(name.casefold())
        names.append(name.casefold())
        name += f"~{repeats + 1}" if repeats else ""
        scores = _log_odds_of_real(clips.score, run.thresholds[first.detector].scale.score_type)
        files |= {f"scores/{name}.{ending}": text for ending, text in _scorer_files(clips, scores).items()}
    if said := limits(run):  # the scorers read no comments
        files["scores/NOTES.txt"] = "".join(f"{line}\n" for line in said).encode()
    return files


def _scorer_files(clips: pd.DataFrame, scores: pd.Series) -> dict[str, bytes]:
    # The official keys name a clip without its folder and its ending.
    stems = clips.id.map(lambda name: AUDIO_ENDING.sub("", re.split(r"[/\\]", name)[-1]))
    ids = _words(stems if stems.is_unique else clips.id.map(shareable_path))
    speakers, attacks = _words(clips.speaker), _words(clips.generator).where(clips.label == 1, "-")
    labels, texts = clips.label.map({0: "bonafide", 1: "spoof"}), scores.map(float.__repr__)
    dash, phase = (pd.Series(word, clips.index) for word in ("-", "eval"))
    return {
        "2019.txt": _lines([ids, attacks, labels, texts]),
        "scores.txt": _lines([ids, texts]),
        "key.txt": _lines([speakers, ids, dash, attacks, labels]),
        "2021.key.txt": _lines([speakers, ids, dash, dash, attacks, labels, dash, phase]),
        "asvspoof5.scores.tsv": b"filename\tcm-score\n" + _lines([ids, texts], "\t"),
        "asvspoof5.key.tsv": b"filename\tcm-label\n" + _lines([ids, labels], "\t"),
    }


def _log_odds_of_real(scores: pd.Series, score_type: str) -> pd.Series:
    """ASVspoof 5 computes Cllr and actDCF, which take the scores for log-odds."""
    tiny = np.finfo(float).tiny
    if score_type == "log_probability":
        scores = scores - np.log(-np.expm1(scores.clip(upper=-tiny)))
    elif score_type in ("probability", "percent"):
        scores = logit((scores / (100 if score_type == "percent" else 1)).clip(tiny, np.nextafter(1, 0)))
    return 0.0 - scores


def _words(names: pd.Series) -> pd.Series:
    """Spaces part the columns, so names are escaped as in a URL, which keeps different ones different."""
    return names.fillna("").map(lambda name: re.sub(r"[^\w./+-]", lambda char: quote(char[0]), name) or "-")


def _lines(columns: Iterable[pd.Series], separator: str = " ") -> bytes:
    return "".join(f"{separator.join(cells)}\n" for cells in zip(*columns, strict=True)).encode()


def _file_name(name: str) -> str:
    plain = re.sub(r"[^\w+-]+", "-", name).encode()[:_LONGEST_PART].decode(errors="ignore")
    return plain.strip("-") or "unnamed"
