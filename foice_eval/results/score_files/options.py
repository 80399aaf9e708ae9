"""What the user says about a score file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from foice_dataset.tables import Columns, LabelValues
from foice_eer_metric.records import ScoreType

Direction = Literal["fake", "real"]  # what a higher score means


@dataclass(frozen=True)
class Reading:
    """How to read a score file, and which part of it. What is None is guessed."""

    key: Path | None = None
    higher_is: Direction | None = None
    score_type: ScoreType | None = None
    columns: Columns = None
    key_columns: Columns = None
    real_label: LabelValues = ()
    fake_label: LabelValues = ()
    partial: bool = False  # go on with the clips that both sides have
    detector: Sequence[str] = ()
    condition: Sequence[str] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sliced_by: Sequence[str] = ()
    # For a page, the label of the control that sets each field. Without them, messages name flags.
    controls: Mapping[str, str] = field(default_factory=dict)
    threshold_remedy: str = "If they are on another scale, pass a --threshold that suits them."

    @property
    def conditions(self) -> dict[str, list[str]]:
        """The values to keep in each column."""
        kept = {"detector": list(self.detector), "condition": list(self.condition)}
        for column, values in self.where.items():
            kept.setdefault(column.casefold(), []).extend(values)
        return {column: values for column, values in kept.items() if values}

    def name(self, setting: str) -> str:
        return f'"{self.controls[setting]}"' if setting in self.controls else f"--{setting.replace('_', '-')}"

    def advice(self, setting: str, value: str) -> str:
        name = self.name(setting)
        return f"set {name} to {value}" if setting in self.controls else f"pass {name} {value}"
