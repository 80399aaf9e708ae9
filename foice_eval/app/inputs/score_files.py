"""A score file with the options for reading it, from the page or the API."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from foice_eer_metric import InputError

from ...results.rows import Measuring
from ...results.runs import RunData
from ...results.score_files import Reading, ScoreFile, read_scores
from ...results.score_files.summary import as_run
from ...results.slicing import Columns, Slicing
from ..jobs import step
from .table_limits import refuse_if_too_large, refuse_if_too_long
from .uploads import uploaded

AUTO = "auto"
DIRECTIONS = (AUTO, "fake", "real")
SCORE_TYPES = (AUTO, "probability", "log_probability", "log_odds")


class ScoreForm(NamedTuple):
    """In the order of the endpoint's fields."""

    scores: str | None = None
    key: str | None = None
    higher_is: Any = AUTO
    score_type: Any = AUTO
    columns: str = ""
    key_columns: str = ""
    real_label: str = ""
    where: str = ""
    by: str = ""
    cross: str = ""
    fake_label: str = ""
    partial: bool = False


def measured(
    form: ScoreForm, controls: Mapping[str, str], threshold_remedy: str
) -> tuple[ScoreFile, RunData]:
    """`controls` has the caller's name for each field."""
    if not form.scores:
        raise InputError("Upload a score file first.")
    scores, key = uploaded(form.scores), uploaded(form.key) if form.key else None
    step(f"Reading {scores.name}")
    for path in filter(None, (scores, key)):
        refuse_if_too_long(path)
    slicing = slicing_of(form.where, form.by, form.cross)
    reading = Reading(
        key=key,
        higher_is=None if form.higher_is == AUTO else form.higher_is,
        score_type=None if form.score_type == AUTO else form.score_type,
        columns=form.columns,
        key_columns=form.key_columns,
        real_label=form.real_label or (),
        fake_label=form.fake_label or (),
        partial=form.partial,
        where=slicing.where,
        sliced_by=[*slicing.by, *slicing.cross],
        controls=controls,
        threshold_remedy=threshold_remedy,
    )
    try:
        file = read_scores(scores, reading)
    except InputError as error:
        raise InputError(without_flags(str(error), controls)) from None
    file.provenance["reading"] = [without_flags(line, controls) for line in file.provenance["reading"]]
    refuse_if_too_large(file, slicing)
    step("Measuring")
    return file, as_run(file, Measuring(), slicing)


def slicing_of(where: str | None, by: Columns, cross: Columns) -> Slicing:
    return Slicing.of([each for each in (where or "").split(";") if each.strip()], by, cross)


def without_flags(text: str, controls: Mapping[str, str]) -> str:
    """The readers of tables serve the command line too, and name its flags."""
    for setting, label in controls.items():
        flag = f"--{setting.replace('_', '-')}"
        text = re.sub(rf"\bpass {flag}\b", f'use "{label}"', text)
        text = re.sub(rf"(?<![\w-]){flag}\b(?!-)", f'"{label}"', text)
    return text
