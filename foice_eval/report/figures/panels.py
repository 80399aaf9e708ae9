"""How a run is divided into panels, and what each is called."""

from ...results.runs import RunData
from ..tables.table import is_named, varies

FEW_GENERATORS = 6  # more are drawn together


def panel_caption(run: RunData, dataset: str, *names: str) -> str:
    return ", ".join(filter(is_named, [dataset, *names] if varies(run, "dataset") else names))


def generator_count(run: RunData, dataset: str) -> int:
    return len({row["generator"] for row in run.results if row["dataset"] == dataset})
