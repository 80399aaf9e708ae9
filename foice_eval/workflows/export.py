"""`export`: runs as tables, figures and score files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from glob import escape
from pathlib import Path
from typing import Annotated, Literal, get_args

from foice_dataset.support.files import digest, file_digest, read_record, write_json
from foice_dataset.support.options import Option, command
from foice_dataset.support.outputs import OutputKind, Overwrite, claim
from foice_eer_metric.problems import InputError, option

from ..report import verdict
from ..report.exports import asvspoof_files, figure_files, table_text
from ..report.tables.builders import TABLES, table_names
from ..report.tables.formats import TEXT_FORMATS
from ..results.run import Run

Format = Literal["csv", "markdown", "latex", "pdf", "png", "asvspoof"]
RunSource = str | Path | Run

WRITTEN = ".foice-export.json"  # the hash of each file that we wrote
_IMAGES = ("pdf", "png")


@command
def export(
    runs: Annotated[
        RunSource | Sequence[RunSource],
        Option("The folder of an evaluation or a study. Several are joined.", "RUN", positional=True),
    ],
    out: Annotated[
        str | Path | None,
        Option("A folder for every table, figure and score file, or for those that are chosen.", "DIR"),
    ] = None,
    *,
    table: Annotated[str | None, Option(f"One of {', '.join(TABLES)}. By default, results.", "TABLE")] = None,
    format: Annotated[
        Format | None,
        Option("By default, csv. The figures (pdf, png) and the score files (asvspoof) need a folder."),
    ] = None,
    overwrite: Overwrite = False,
) -> str | list[Path]:
    """Give the tables, figures and score files of one run, or of several together.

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
    sources = [runs] if isinstance(runs, str | Path | Run) else list(runs)
    folder, table = None if out is None else Path(out), table and table.lower().replace("_", "-")
    _validate(sources, folder, table, format)
    run = _merge([each if isinstance(each, Run) else Run.open(each) for each in sources])
    if folder is None:
        # Documents include the plainest export as it is, under a caption of their own.
        return table_text(run, table or "results", format or "csv", bare=not table and len(sources) == 1)
    return _write(_files(run, table, [format] if format else get_args(Format)), folder, overwrite)


def _validate(runs: Sequence[RunSource], out: Path | None, table: str | None, format: Format | None) -> None:
    if not runs:
        raise InputError("No run was given; expected at least one.", "no_runs")
    if format and format not in TEXT_FORMATS and (table or out is None):
        message = f"The {format} format makes several files; name a folder for them with {option('out')}."
        if table:
            message = (
                f"A table has no {format} form; use csv, markdown or latex, or leave out {option('table')}."
            )
        raise InputError(message, "bad_option", name="format")
    endings = [*_IMAGES, *(each.ending for each in TEXT_FORMATS.values())]
    if out and not out.is_dir() and (out.exists() or out.suffix.lower()[1:] in endings):
        message = f"{option('out')} is {out}; expected a folder. Leave it out to get one table as text."
        raise InputError(message, "bad_option", name="out")


def _merge(runs: Sequence[Run]) -> Run:
    """Several runs together are not a study, but what limited a study still limits its rows."""
    run = runs[0].merge(*runs[1:])
    said = [line for each in runs if each.study and not run.study for line in verdict.limits(each.study)]
    notice = " ".join(dict.fromkeys([run.provenance.get("notice") or "", *said])).strip()
    return replace(run, provenance=run.provenance | {"notice": notice}) if said else run


def _files(run: Run, table: str | None, formats: Sequence[str]) -> dict[str, bytes]:
    files = {
        f"{name}.{TEXT_FORMATS[format].ending}": table_text(run, name, format).encode()
        for format in formats
        if format in TEXT_FORMATS
        for name in ([table] if table else table_names(run))
    }
    if not table and (images := [format for format in formats if format in _IMAGES]):
        files |= figure_files(run, images)
    if not table and "asvspoof" in formats:
        files |= asvspoof_files(run)
    return files


def _write(files: Mapping[str, bytes], folder: Path, overwrite: bool) -> list[Path]:
    """The folder may be a paper's, so only the files that change are claimed. An edited one is the user's."""
    written = read_record(folder / WRITTEN, 1).get("files", {}) if (folder / WRITTEN).exists() else {}
    found = {name: file_digest(folder / name) for name in files if (folder / name).is_file()}
    hashes = {name: digest(data) for name, data in files.items()}
    ours = {
        name for name in files if not (folder / name).exists() or found.get(name, "") == written.get(name)
    }
    changed = defaultdict(list)
    for name in sorted(files, key=ours.__contains__):  # so that a refusal names a file of the user's
        if found.get(name) != hashes[name]:
            changed[(folder / name).parent].append(name)
    with ExitStack() as stack:
        outputs = [
            stack.enter_context(claim(parent, _kind(names, ours.issuperset(names)), overwrite))
            for parent, names in changed.items()
        ]
        for output, names in zip(outputs, changed.values(), strict=True):
            with output.replacing() as new:
                for name in names:
                    (new / Path(name).name).write_bytes(files[name])
        write_json(folder / WRITTEN, {"format": 1, "files": written | hashes})
    return [folder / name for name in files]


def _kind(names: Sequence[str], are_ours: bool) -> OutputKind:
    return OutputKind("export", [escape(Path(name).name) for name in names], lambda _: are_ours)
