"""`export`: which tables and files there are, and which a run supports."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from foice_dataset.support.progress import track
from foice_eer_metric import InputError

from ..report.exports.folder import write_files
from ..report.exports.merging import merged
from ..report.exports.score_files import asvspoof_files
from ..report.tables import detectors, ranking, results, slices
from ..report.tables.formats import TEXT_FORMATS
from ..report.tables.table import Table
from ..results.runs import RunData

Format = Literal["csv", "markdown", "latex", "pdf", "png", "asvspoof"]
RunSource = str | Path | RunData


class _Kind(NamedTuple):
    build: Callable[[RunData], Table]
    needs: str = ""  # what a run must have for it to have rows


_CROSS = "a run made with --cross COLUMN"
TABLES = {
    "results": _Kind(results.results_table),
    "pooled": _Kind(results.pooled_table),
    "wide": _Kind(ranking.wide_table),
    "paper": _Kind(results.paper_table),
    "leaderboard": _Kind(ranking.leaderboard_table, "two detectors with an EER on one dataset"),
    "by": _Kind(slices.by_table, "a run made with --by COLUMN"),
    "cross": _Kind(slices.cross_table, _CROSS),
    "cross-matrix": _Kind(slices.cross_matrix, _CROSS),
    "cross-summary": _Kind(slices.cross_summary_table, _CROSS),
    "own-corpus": _Kind(slices.own_corpus_table, "a dataset with a `corpus` column"),
    "operating-points": _Kind(detectors.operating_points_table, "real and fake clips, in a run of format 2"),
    "shortcuts": _Kind(detectors.shortcuts_table, "a run made with --shortcuts"),
    "mistakes": _Kind(detectors.mistakes_table, "a clip that is called wrongly"),
}


def export(
    runs: RunSource | Sequence[RunSource],
    out: str | Path | None = None,
    *,
    table: str | None = None,
    format: Format | None = None,
) -> str | list[Path]:
    """Give the tables, figures and score files of one run or of several together.

    Args:
        runs: Each a `Run`, or a folder from `evaluate` or `study`.
        out: A folder for everything that the runs support, or for what `table` and `format` choose.
        table: "results" by default, or "pooled", "wide", "paper", "leaderboard", "by", "cross",
            "cross-matrix", "cross-summary", "own-corpus", "operating-points", "shortcuts" or "mistakes".
        format: "csv" by default, "markdown" or "latex". With `out`, also "pdf", "png" or "asvspoof".

    Returns:
        The table as text, or with `out` the files that were written.

    Raises:
        InputError: A run does not open or lacks the table, the runs differ in their EER method, or `out`
            holds someone else's file of the same name.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> from foice_eval import evaluate
        >>> class Loudness:
        ...     output = "log_odds"
        ...
        ...     def score(self, waveforms, sampling_rate):
        ...         return [100 * waveform.std() - 5 for waveform in waveforms]
        >>> run = evaluate(Loudness(), build(SAMPLE / "test", "DATA", conditions=["clean"], workers=1))
        >>> export(run, table="wide", format="markdown").splitlines()[0]
        '| Condition | Detector | DATA | Mean | Worst |'
    """
    sources = [runs] if isinstance(runs, str | Path | RunData) else list(runs)
    _check(sources, None if out is None else Path(out), table, format)
    run = merged([each if isinstance(each, RunData) else RunData.open(each) for each in sources])
    if out is not None:
        return write_files(_files(run, table, [format] if format else get_args(Format)), Path(out))
    text_format = TEXT_FORMATS[format or "csv"]
    # Documents include the plainest export as it is, under a caption of their own.
    is_plainest = table is None and len(sources) == 1
    return (text_format.write_bare if is_plainest else text_format.write)(_table(run, table or "results"))


def _check(runs: Sequence[RunSource], out: Path | None, table: str | None, format: Format | None) -> None:
    if not runs:
        raise InputError("No run was given; expected at least one.")
    for option, value, choices in (("table", table, list(TABLES)), ("format", format, get_args(Format))):
        if value is not None and value not in choices:
            raise InputError(f"The {option} is {value!r}; expected one of {', '.join(choices)}.")
    if format and format not in TEXT_FORMATS:
        if table:
            raise InputError(
                f"A table has no {format} form; use csv, markdown or latex, or leave out --table."
            )
        if out is None:
            raise InputError(f"The {format} format makes several files; name a folder for them with --out.")
    endings = [".pdf", ".png", *(f".{each.ending}" for each in TEXT_FORMATS.values())]
    if out and not out.is_dir() and (out.exists() or out.suffix.lower() in endings):
        raise InputError(
            f"--out is {out}; expected a folder. For one table in one file, leave out --out and add > FILE."
        )


def _table(run: RunData, name: str) -> Table:
    if not (table := TABLES[name].build(run)):
        raise InputError(f"There is no {name} table here; it needs {TABLES[name].needs}.")
    return table


def _files(run: RunData, table: str | None, formats: Sequence[Format]) -> dict[str, bytes]:
    if table:
        return _table_files({table: _table(run, table)}, formats)
    tables = {name: kind.build(run) for name, kind in TABLES.items()}
    scores = asvspoof_files(run) if "asvspoof" in formats else {}
    return _table_files(tables, formats) | _figure_files(run, formats) | scores


def _table_files(tables: dict[str, Table], formats: Sequence[Format]) -> dict[str, bytes]:
    return {
        f"{name}.{each.ending}": each.write(table).encode()
        for name, table in tables.items()
        for format, each in TEXT_FORMATS.items()
        if table and format in formats
    }


def _figure_files(run: RunData, formats: Sequence[Format]) -> dict[str, bytes]:
    kinds = [kind for kind in formats if kind == "pdf" or kind == "png"]
    if not kinds:
        return {}
    # Matplotlib takes a second to import, which printing a table should not pay.
    from ..report.figures.drawing import to_images
    from ..report.figures.galleries import further_galleries, main_galleries

    galleries = [*main_galleries(run), *further_galleries(run)]
    return {
        f"figures/{gallery.name}.{kind}": data
        for gallery in track(galleries, "Drawing", len(galleries), "figure")
        for kind, data in to_images(gallery, kinds).items()
    }
