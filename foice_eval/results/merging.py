"""Several runs as one. What is the same is joined, and what only shares a name is kept apart."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from foice_dataset.selection import as_text
from foice_dataset.support.files import digest
from foice_dataset.support.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.problems import option

from .records import DatasetProvenance, Provenance
from .rows import SYSTEM, plain_condition, row_name
from .storage import TABLES

if TYPE_CHECKING:
    from .run import Run

_CLIP = ["dataset", "condition", "id"]
# What a detector's provenance may say differently from one run to the next.
_OF_THE_RUN = {"source", "speed", "device", "revision", "failed_clips", "problems", "warnings", "is_random"}
_OF_THE_RUN |= {"threshold", "threshold_source", "threshold_fitted_on", "reference_scores"}
_OF_THE_RUN |= {"generators_seen", "training_data_known", "classes_known"}  # a later release may know more
_SCORE_TOLERANCE = 1e-3  # two machines differ by less


def merge_runs(runs: Sequence["Run"]) -> "Run":
    """Every row stays as it was measured. Where two runs have the same results, the later one's are kept."""
    if len(methods := {run.provenance["method"] for run in runs}) > 1:
        raise InputError(
            f"The runs read the EER in different ways ({' and '.join(sorted(methods))}), so their figures "
            f"cannot share a table. Evaluate again with one {option('method')}, or export them apart.",
            "mixed_methods",
        )
    # Where the runs chose their clips differently, each dataset's name says how.
    is_mixed = len({describe_selection(run.provenance) for run in runs}) > 1
    whole = None
    for run in runs:
        label = f" ({describe_selection(run.provenance)})" if is_mixed else ""
        run = _rename(run, datasets=_dataset_names(whole, run, label))
        whole = _join(whole, _rename(run, detectors=_detector_names(whole, run))) if whole else run
    assert whole is not None
    unselected: Provenance = {"where": {}, "limit": None}
    return replace(whole, provenance=whole.provenance | unselected) if is_mixed else whole


def is_same_dataset(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """A dataset is known by its contents: those of the split that was scored, or all of them."""
    same_split = one.get("split_fingerprint", 0) == other.get("split_fingerprint")
    return bool(same_split or one["fingerprint"] == other["fingerprint"])


def is_same_detector(one: Mapping[str, Any], other: Mapping[str, Any], needed: Collection[str] = ()) -> bool:
    """Whether nothing in two detectors' records tells them apart. Both or neither have each `needed` key."""
    if "reference_scores" not in one or "reference_scores" not in other:
        one, other = _by_weights(one), _by_weights(other)
    compared = {*(one.keys() & other.keys()), *needed, "weights"} - _OF_THE_RUN
    if any(digest(one.get(key)) != digest(other.get(key)) for key in compared):
        return False
    # A service can change behind the same description, which only its scores on the same clips show.
    scores = [each.get("reference_scores") for each in (one, other) if not each.get("is_random")]
    if len(scores) < 2 or not all(scores):
        return True
    tolerance = 0.01 if one.get("precision", "float32") == "float32" else 0.5
    return bool(np.allclose(np.array(scores[0], float), np.array(scores[1], float), 0, tolerance, True))


def describe_selection(provenance: Mapping[str, Any]) -> str:
    """In one spelling, since neither order nor letter case changes which clips are chosen."""
    where = [
        f"{column}={','.join(sorted(map(str.casefold, values)))}".casefold()
        for column, values in provenance["where"].items()
    ]
    subset = [f"subset of {limit}"] if (limit := provenance.get("limit")) else []
    return ", ".join([provenance.get("split", "score file"), *sorted(where), *subset])


def concat_clips(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The tables end to end. A column of numbers in one and of words in another becomes text.

    `Gender` in one and `gender` in another are one column, under the first spelling.
    """
    spellings: dict[str, str] = {}
    respelled = []
    for table in tables:
        names = {name: spellings.setdefault(name.casefold(), name) for name in table}
        respelled.append(table.rename(columns={old: new for old, new in names.items() if new not in table}))
    whole = pd.concat(respelled, ignore_index=True)
    mixed = [name for name in whole if whole[name].dtype == object]
    return whole.assign(**{name: whole[name].map(as_text, "ignore") for name in mixed})


def _by_weights(detector: Mapping[str, Any]) -> dict[str, Any]:
    """A run of format 1 or 2 hashed a model's settings in another way, so only its weights compare."""
    weights = [member.get("weights") for member in detector.get("members", [detector])]
    return {**detector, "weights": weights, "settings": None, "members": None}


def _datasets(run: "Run") -> dict[str, DatasetProvenance]:
    """A score file describes no dataset, so the hash of its key, or else its own, stands for one."""
    described = {each["name"]: each for each in run.provenance.get("datasets", [])}
    files = ",".join(list(run.provenance.get("files", {}).values())[-1:])
    return {
        name: described.get(name)
        or DatasetProvenance(name=name, fingerprint=files, conditions={}, preparation={})
        for name in run.scores.dataset.unique()
    }


def _dataset_names(whole: "Run | None", run: "Run", label: str) -> dict[str, str]:
    before, own = _datasets(whole) if whole else {}, _datasets(run)
    wanted = {name: name + label for name in own}
    return _free_names(
        wanted, before, lambda name, other: is_same_dataset(own[name], before[other]), "dataset"
    )


def _detector_names(whole: "Run", run: "Run") -> dict[str, str]:
    before, own = whole.provenance["detectors"], run.provenance["detectors"]

    def is_same(name: str, other: str) -> bool:
        """They must also have the same scores and threshold wherever both were used."""
        if not is_same_detector(own[name], before[other]):
            return False
        ours, theirs = run.scores[run.scores.detector == name], whole.scores[whole.scores.detector == other]
        both = ours.merge(theirs, on=_CLIP)
        return both.empty or (
            own[name]["threshold"] == before[other]["threshold"]
            and np.allclose(both.score_x, both.score_y, atol=_SCORE_TOLERANCE)
        )

    return _free_names({name: name for name in own}, before, is_same, "detector")


def _free_names(
    wanted: dict[str, str], before: Collection[str], is_same: Callable[[str, str], bool], kind: str
) -> dict[str, str]:
    """Each keeps its name, unless something else has that already."""
    names: dict[str, str] = {}
    for name, plain in wanted.items():
        taken = {*names.values(), *wanted.values()} - {plain}
        choices = chain([plain], (f"{plain} ({number})" for number in count(2)))
        names[name] = next(
            each for each in choices if each not in taken and (each not in before or is_same(name, each))
        )
        if names[name] != plain:
            note(
                f"The {kind} {plain} differs from an earlier one of that name, so it is called {names[name]}."
            )
    return names


def _rename(run: "Run", datasets: Mapping[str, str] = {}, detectors: Mapping[str, str] = {}) -> "Run":
    """The datasets tell themselves apart here, so a study's conditions lose their `@dataset`."""
    conditions = {row["condition"]: plain_condition(row) for row in run.pooled}
    names = {"dataset": datasets, "detector": detectors, "base": detectors, "condition": conditions}
    tables: dict[str, Any] = {
        table: [
            row | {key: new.get(row[key], row[key]) for key, new in names.items() if key in row}
            for row in getattr(run, table)
        ]
        for table in (*TABLES, "skipped")
    }
    columns = {
        key: run.scores[key].map(dict(names[key])).fillna(run.scores[key]) for key in SYSTEM if names[key]
    }
    provenance = run.provenance | {
        "detectors": {detectors.get(name, name): each for name, each in run.provenance["detectors"].items()},
        "datasets": [each | {"name": datasets.get(name, name)} for name, each in _datasets(run).items()],
    }
    audits = {datasets.get(name, name): audit for name, audit in run.audits.items()}
    return replace(run, scores=run.scores.assign(**columns), provenance=provenance, audits=audits, **tables)


def _join(whole: "Run", run: "Run") -> "Run":
    is_redone = pd.MultiIndex.from_frame(whole.scores[SYSTEM]).isin(
        pd.MultiIndex.from_frame(run.scores[SYSTEM])
    )
    tables: dict[str, Any] = {name: _each_once(getattr(whole, name) + getattr(run, name)) for name in TABLES}
    redone = set(zip(run.scores.detector, run.scores.dataset, strict=True))
    skipped = [clip for clip in whole.skipped if (clip.get("detector"), clip.get("dataset")) not in redone]
    skipped = list({tuple(clip.values()): clip for clip in (*skipped, *run.skipped)}.values())
    return replace(
        whole,
        scores=concat_clips([whole.scores[~is_redone], run.scores]),
        provenance=_join_provenance(whole, run, Counter(clip.get("detector") for clip in skipped)),
        skipped=skipped,
        audits=whole.audits | run.audits,
        study=None,
        gate=None,
        **tables,
    )


def _join_provenance(whole: "Run", run: "Run", failed_clips: Counter[Any]) -> Provenance:
    old, new = (cast(dict[str, Any], each.provenance) for each in (whole, run))
    detectors = {
        name: each | {"failed_clips": failed_clips[name]}
        for name, each in (old["detectors"] | new["detectors"]).items()
    }
    # A failure stays on record until that detector succeeds.
    failed = {name: why for name, why in old.get("failed", {}).items() if name not in new["detectors"]}
    joined: dict[str, Any] = {
        key: old.get(key, []) + [each for each in new.get(key, []) if each not in old.get(key, [])]
        for key in ("by", "cross", "read_as", "reading")
        if key in old or key in new
    }
    if "files" in old and "files" in new:
        joined["files"] = old["files"] | new["files"]
    notice = old.get("notice") or ""
    if (further := new.get("notice") or "") not in notice:
        notice = f"{notice} {further}".strip()
    return cast(
        Provenance,
        {
            **old,
            **new,
            **joined,
            "command": " && ".join(filter(None, (old.get("command"), new.get("command")))),
            "notice": notice or None,
            "detectors": detectors,
            "datasets": list((_datasets(whole) | _datasets(run)).values()),
            "failed": failed | new.get("failed", {}),
        },
    )


def _each_once(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of two rows for the same thing, the earlier only adds keys, such as those of a study."""
    known: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in rows:
        known[row_name(row)] = known.get(row_name(row), {}) | row
    return list(known.values())
