"""One function for each command. Each imports what it needs, so that the quick ones never load torch."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import foice_dataset
import foice_eval
from foice_dataset.files import replacing
from foice_dataset.progress import note
from foice_eer_metric import InputError

from . import terminal

REGRESSION_EXIT_CODE = 3


def demo(out: Path) -> None:
    from ..demo import demo

    terminal.show_run(demo(out), out)


def build(**options: Any) -> None:
    from foice_dataset.built import BuiltDataset

    terminal.show_dataset(BuiltDataset.open(foice_dataset.build(**options)))


def synthesize(**options: Any) -> None:
    folder = foice_dataset.synthesize(**options)
    terminal.say(f"The fakes and the record of how they were made are in {folder}.")


def audit(data: Path, json: bool = False) -> None:
    (terminal.show_json if json else terminal.show_audit)(foice_dataset.audit(data))


def evaluate(out: Path, json: bool = False, baseline: Path | None = None, **options: Any) -> int:
    from foice_dataset.built import BuiltDataset
    from foice_dataset.clips import require_split

    from ..comparison import check_baseline, compare_files, regressions
    from ..score_files import Reading

    if baseline and baseline.resolve() == out.resolve():
        raise InputError("--out is the baseline itself, which would be overwritten; choose another folder.")
    if baseline:
        split = require_split(options.get("split", "test"), "--split")
        check_baseline(baseline, BuiltDataset.open(options["data"]), split)
    if not _shown(foice_eval.evaluate(out=out, **options), out, json) or not baseline:
        return 0
    compared = compare_files(baseline, out, Reading(), options.get("method", "interpolated"))
    worse = regressions(compared["comparisons"])
    note("\n".join(worse) or f"Nothing is significantly worse than in {baseline}.")
    return REGRESSION_EXIT_CODE if worse else 0


def study(out: Path, json: bool = False, **options: Any) -> None:
    _shown(foice_eval.study(out=out, **options), out, json)


def _shown(run: Any, out: Path, json: bool) -> bool:
    """Of several processes, only the first speaks."""
    from ..processes import rank

    if rank() == 0 and json:
        terminal.show_json(run.record)
    elif rank() == 0:
        terminal.show_run(run, out)
    return rank() == 0


def score(detector: str, files: list[Path], json: bool = False, **options: Any) -> None:
    from foice_dataset.audio import UnreadableAudio

    hearing = _taken(options, "window", "threshold")
    loaded = foice_eval.load_detector(detector, **options)
    results, skipped = [], []
    for file in files:
        try:
            results.append({"file": str(file), **foice_eval.score_recording(loaded, file, **hearing)})
        except UnreadableAudio as error:
            skipped.append({"id": str(file), "reason": str(error)})
            note(f"Skipped {file}: {error}")
            continue
        if not json:
            terminal.show_recording(results[-1])
    if not results:
        raise InputError("No file could be read; expected audio such as WAV, FLAC, MP3, Ogg or M4A.")
    if json:
        terminal.show_json({"results": results, "skipped": skipped})


def metrics(
    scores: Path,
    json: bool = False,
    report: Path | None = None,
    threshold: float | None = None,
    **options: Any,
) -> None:
    from ..score_files import as_run, read_scores, summary

    file = read_scores(scores, _reading(options), threshold)
    run = as_run(file, **options)
    if report:
        from ..report.page import render

        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report is {report}; expected a file name that ends in .html.")
        with replacing(report) as scratch:
            scratch.write_text(render(run), "utf-8")
        note(f"Report: {report}")
    if json:
        figures = summary(file, run, **options)
        terminal.warn(figures["warnings"], run.skipped)
        terminal.show_json(figures)
    else:
        terminal.warn([doubt for row in run.results for doubt in row["warnings"]], run.skipped)
        terminal.show_metrics(run.results, run.provenance["notice"])


def compare(a: Path, b: Path, json: bool = False, **options: Any) -> None:
    from ..comparison import compare_files

    compared = compare_files(a, b, _reading(options), **options)
    terminal.warn([], compared["skipped"])
    (terminal.show_json if json else terminal.show_comparison)(compared)


def export(run: Path, style: str) -> None:
    from ..report.tables import EXPORTS
    from ..runs import Run

    writers = {name.lower(): writer for name, (_, writer) in EXPORTS.items()}
    print(writers[style](Run.open(run).results), end="")


def finetune(**options: Any) -> None:
    terminal.say(f"The detector and its model card are in {foice_eval.finetune(**options)}.")


def app(**options: Any) -> None:
    from ..app import launch

    launch(**options)


def register() -> None:
    from ..registration import register

    register()
    terminal.say('evaluate.load("foice_eer") now works from any folder.')


def _reading(options: dict[str, Any]) -> Any:
    from ..score_files import Reading

    return Reading(**_taken(options, *(field.name for field in fields(Reading))))


def _taken(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}
