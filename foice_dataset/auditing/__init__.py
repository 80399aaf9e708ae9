"""Shortcuts and leaks that would make an EER meaningless."""

from pathlib import Path
from typing import Annotated

from ..storage import BuiltDataset
from ..support.files import cache_dir, digest, read_cached, write_cached
from ..support.options import Option, command
from ..version import VERSION
from .findings import Audit, Finding
from .leaks import find_leaks
from .shortcuts import cue_eers, find_shortcuts, measure_all, separations

__all__ = ["Audit", "Finding", "audit"]


@command
def audit(
    data: Annotated[str | Path, Option("A built dataset.", positional=True)],
    *,
    cache: Annotated[bool, Option("Use the cache of audits.")] = True,
) -> Audit:
    """Look for shortcuts and leaks in a dataset.

    Returns:
        The findings, and the EER that each cue, such as loudness, reaches alone. With a `corpus` column,
        each generator is also compared with the real clips of its own corpus.

    Raises:
        InputError: `data` is not a built dataset, or is damaged.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> audit(build(SAMPLE / "test", "DATA", conditions=["clean"], workers=1))["findings"]
        []
    """
    dataset = BuiltDataset.open(data)
    stored = cache_dir("audits") / f"{digest([VERSION, dataset.shards, dataset.copies])}.json"
    if cache and (known := read_cached(stored, "audit")):
        return known
    result = _run_audit(dataset)
    if cache:
        write_cached(stored, "audit", result)
    return result


def _run_audit(dataset: BuiltDataset) -> Audit:
    clips = list(measure_all(dataset))
    overall = list(separations(clips))
    corpora = {clip.corpus for clip in clips}
    by_corpus = {corpus: list(separations(clips, corpus)) for corpus in sorted(filter(None, corpora))}
    # With one corpus the two comparisons are the same.
    within = [each for found in by_corpus.values() for each in found] if len(corpora) > 1 else None
    result = Audit(
        findings=[*find_shortcuts(overall, within), *find_leaks(dataset)],
        cue_eer=cue_eers(overall),
        condition=dataset.plainest_condition,
    )
    if by_corpus:
        result["cue_eer_by_corpus"] = {
            corpus: cue_eers(found) for corpus, found in by_corpus.items() if found
        }
    return result
