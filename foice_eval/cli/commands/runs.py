"""`evaluate`."""

from pathlib import Path
from typing import Any

import foice_eval
from foice_dataset.clips import require_split
from foice_dataset.progress import note
from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError

from ... import processes
from ...report import sentences
from ...results.comparison import compare_files
from ...results.gate import check_baseline, regressions
from ...results.score_files import Reading
from ..results import show_run

REGRESSION_EXIT_CODE = 3


def evaluate(out: Path, json: bool = False, baseline: Path | None = None, **options: Any) -> int:
    if baseline and baseline.resolve() == out.resolve():
        raise InputError("--out is the baseline itself, which would be overwritten; choose another folder.")
    if baseline:
        split = require_split(options.get("split", "test"), "--split")
        check_baseline(baseline, BuiltDataset.open(options["data"]), split)
    show_run(foice_eval.evaluate(out=out, **options), out, json)
    if not baseline or processes.rank() != 0:
        return 0
    compared = compare_files(baseline, out, Reading(), options.get("method", "interpolated"))
    worse = regressions(compared["comparisons"])
    note("\n".join(map(sentences.regression, worse)) or f"Nothing is significantly worse than in {baseline}.")
    return REGRESSION_EXIT_CODE if worse else 0
