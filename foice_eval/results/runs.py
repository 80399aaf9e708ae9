"""A run's scores and results, and their form on disk."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from foice_dataset import Audit
from foice_dataset.clips import Skipped
from foice_dataset.files import read_record, replacing, write_json
from foice_eer_metric import InputError

from .records import Provenance, ResultRow, Study
from .rows import SCORE_COLUMNS

FORMAT = 1
SCORES, RESULTS, REPORT = "scores.parquet", "results.json", "report.html"


@dataclass(frozen=True)
class RunData:
    """All that a report is made from. `Run` adds the report itself."""

    scores: pd.DataFrame
    results: list[ResultRow]
    provenance: Provenance
    skipped: list[Skipped] = field(default_factory=list)
    audit: Audit | None = None
    study: Study | None = None

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Read a folder that `evaluate` or `study` wrote."""
        folder = Path(folder)
        if not (folder / RESULTS).is_file() or not (folder / SCORES).is_file():
            raise InputError(f"{folder} is not a run; expected {RESULTS} and {SCORES} from `foice evaluate`.")
        record = read_record(folder / RESULTS, FORMAT)
        try:
            scores = pd.read_parquet(folder / SCORES)
        except ValueError:
            raise InputError(f"{folder / SCORES} is damaged; run the evaluation again.") from None
        return cls(scores, *(record[key] for key in ("results", "provenance", "skipped", "audit", "study")))

    @property
    def record(self) -> dict[str, Any]:
        """What `results.json` holds."""
        return {
            "format": FORMAT,
            "results": self.results,
            "n_skipped": len(self.skipped),
            "skipped": self.skipped,
            "provenance": self.provenance,
            "audit": self.audit,
            "study": self.study,
        }


def write_run(run: RunData, page: str, folder: Path) -> None:
    # All three are ready before any is swapped in, so a failure leaves an earlier run whole.
    with replacing(folder / REPORT) as report, replacing(folder / SCORES) as scores:
        report.write_text(page, "utf-8")
        run.scores[SCORE_COLUMNS].to_parquet(scores, index=False)
        write_json(folder / RESULTS, run.record)


def check_destination(folder: Path) -> None:
    """Refuse, before any long work, a folder that cannot be written or holds someone else's results."""
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / RESULTS).exists():
        read_record(folder / RESULTS, FORMAT)
    elif theirs := [name for name in (SCORES, REPORT) if (folder / name).exists()]:
        raise InputError(
            f"{folder / theirs[0]} is not part of a run and would be lost; choose another --out."
        )
