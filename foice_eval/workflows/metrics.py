"""`metrics`: results from anyone's scores."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any, TypedDict, Unpack

from foice_dataset.selection import Selection, SelectionOptions
from foice_dataset.support.options import Fraction, Number, Option, WholeNumber, command
from foice_dataset.support.outputs import Overwrite, claim_file
from foice_dataset.tables import Columns, LabelValues
from foice_eer_metric import InputError
from foice_eer_metric.problems import option
from foice_eer_metric.records import EerMethod, ScoreType
from foice_eer_metric.systems import USUAL_FALSE_ALARM_RATE

from ..results.run import Run, measure_run
from ..results.score_files import Reading, ScoreSource, TableSource, read_scores
from ..results.storage import with_defaults
from ..results.thresholds import HigherIs

Method = Annotated[
    EerMethod,
    Option("Where the EER is read: where the two error rates cross, or at ASVspoof's nearest point."),
]
HELP = {
    "key": "A table of ids and true labels, for scores that have none.",
    "higher_is": "The class that a higher score stands for. By default it follows from the column's name or "
    "the file's format, and is otherwise fake.",
    "score_type": "The scale of the scores. By default it follows from the column's name or their range.",
    "columns": "Which column holds id, label, score, score_real, score_fake, decision, generator, speaker, "
    "detector or condition. A column is a header, or a position from 1.",
    "key_columns": "The same for the key.",
    "detector": "Use only this detector's scores.",
    "condition": "Use only the scores in this condition.",
}


class LabelOptions(TypedDict, total=False):
    real_label: Annotated[LabelValues, Option("The labels that mean real, such as 1.", "L[,L]")]
    fake_label: Annotated[LabelValues, Option("The labels that mean fake.", "L[,L]")]
    partial: Annotated[
        bool, Option("Go on with the clips that both tables have, and list the others.", default=False)
    ]


class _FileOptions(TypedDict, total=False):
    key: Annotated[TableSource | None, Option(HELP["key"], "FILE")]
    higher_is: Annotated[HigherIs | None, Option(HELP["higher_is"])]
    score_type: Annotated[ScoreType | None, Option(HELP["score_type"])]
    columns: Annotated[Columns, Option(HELP["columns"], "ROLE=COLUMN,...", commas=False)]
    key_columns: Annotated[Columns, Option(HELP["key_columns"], "ROLE=COLUMN,...", commas=False)]
    detector: Annotated[str | Sequence[str] | None, Option(HELP["detector"], "NAME", commas=False)]
    condition: Annotated[str | Sequence[str] | None, Option(HELP["condition"], "NAME", commas=False)]


class _Options(_FileOptions, LabelOptions, SelectionOptions, total=False):
    pass


@command
def metrics(
    scores: Annotated[ScoreSource, Option("A score file or a run.", "SCORES", positional=True)],
    *,
    threshold: Annotated[
        Number | None, Option("Where to decide, on the file's own scale. By default even odds.", "T")
    ] = None,
    method: Method = "interpolated",
    false_alarm_rate: Annotated[
        Fraction | None,
        Option(
            "The share of real clips called fake at which missed fakes are read. By default 0.01.", "RATE"
        ),
    ] = None,
    seed: Annotated[WholeNumber, Option("Seeds the intervals.")] = 0,
    report: Annotated[Path | None, Option("Write the HTML report to this file.", "FILE")] = None,
    overwrite: Overwrite = False,
    **options: Unpack[_Options],
) -> Run:
    """Compute results from any score file, a `DataFrame` with the same columns, or a run.

    Returns:
        A run, as `evaluate` gives. Where the scale of the scores is unclear, the figures that need a
        threshold are None.

    Raises:
        InputError: The scores cannot be read, their direction is unclear, or their labels may be the
            detector's own decisions.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"label": ["real", "real", "fake", "fake"], "p_fake": [0.1, 0.6, 0.4, 0.9]})
        >>> metrics(table).pooled[0]["eer"]
        0.5
    """
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{option('report')} is {report}; expected a name that ends in .html.", "bad_option")
    with claim_file(report, _is_report, overwrite) if report else nullcontext() as output:
        run, _ = read_scores(scores, reading_of({**options, "method": method}))
        settings = {
            "false_alarm_rate": USUAL_FALSE_ALARM_RATE if false_alarm_rate is None else false_alarm_rate,
            "asked_rate": false_alarm_rate is not None,
            "seed": seed,
        }
        thresholds = {
            name: own if threshold is None else own.moved_to(threshold)
            for name, own in run.thresholds.items()
        }
        run = measure_run(replace(run, provenance=with_defaults({**run.provenance, **settings}, thresholds)))
        if report and output:
            from ..report.page import render

            with output.replacing() as new:
                (new / report.name).write_text(render(run), "utf-8")
    return run


def reading_of(options: Mapping[str, Any]) -> Reading:
    """`detector` and `condition` are two more conditions of `where`."""
    selection = Selection.of(options)
    where = dict(selection.where)
    for name in ("detector", "condition"):
        if wanted := options.get(name):
            where[name] = [*where.get(name, ()), *([wanted] if isinstance(wanted, str) else wanted)]
    given = {each.name: options[each.name] for each in fields(Reading) if each.name in options}
    return Reading(**given, selection=replace(selection, where=where))


def _is_report(path: Path) -> bool:
    page = path.read_bytes()
    return b'class="foice"' in page and b"default-src 'none'" in page
