"""`evaluate`: detectors and datasets in, a run out."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Unpack

from foice_dataset.clips import require_split
from foice_dataset.support import processes
from foice_dataset.support.options import Count, Fraction, Option, command
from foice_dataset.support.outputs import PREVIOUS, Overwrite, claim
from foice_eer_metric import InputError
from foice_eer_metric.problems import option

from ..detectors.loading import open_detector, specify
from ..detectors.spec import Detectors, LoadOptions
from ..results.comparing.gate import check_gate
from ..results.run import Run
from ..results.storage import RUN
from ..scoring.scorer import Cache
from .evaluation import DataSource, Plan, ScoringOptions, open_datasets, raise_failures, run_detectors
from .evaluation.stored_runs import name_datasets_as_before, open_baseline, open_earlier_run
from .metrics import Method


class _Options(ScoringOptions, LoadOptions, total=False):
    pass


def _limit_of(rate: str) -> Option:
    return Option(f"The gate fails if {rate} is above this fraction.", "RATE")


@command
def evaluate(
    detectors: Detectors,
    data: Annotated[
        DataSource | Sequence[DataSource],
        Option(
            "A built dataset, or several, each of which keeps its own real clips. In Python also a "
            "datasets.Dataset.",
            "DATA",
        ),
    ],
    out: Annotated[
        Path | None,
        Option("The folder for the run. An earlier one moves to previous/.", "RUN", required=True),
    ] = None,
    *,
    split: Annotated[str, Option("The split to score: train, validation or test.")] = "test",
    method: Method = "interpolated",
    limit: Annotated[
        Count | None, Option("Score only a seeded, balanced subset of this many clips of each dataset.", "N")
    ] = None,
    append: Annotated[bool, Option("Add these detectors and datasets to the run that is there.")] = False,
    overwrite: Overwrite = False,
    shortcuts: Annotated[
        bool, Option("Also measure how the scores move with silence, loudness and bandwidth.")
    ] = False,
    cache: Cache = True,
    baseline: Annotated[
        Path | None,
        Option(
            "A stored run on the same clips. The gate fails if an error is clearly higher than there, also "
            "when only the threshold moved.",
            "RUN",
        ),
    ] = None,
    max_eer: Annotated[Fraction | None, _limit_of("an EER")] = None,
    max_far: Annotated[Fraction | None, _limit_of("the share of missed fakes (fakes called real)")] = None,
    max_frr: Annotated[
        Fraction | None, _limit_of("the share of false alarms (real clips called fake)")
    ] = None,
    **options: Unpack[_Options],
) -> Run:
    """Score every condition of one split with each detector.

    Returns:
        The scores, and the results for each detector, dataset, generator and condition. With a baseline or
        a limit on a rate, `gate["passed"]` says whether they held.

    Raises:
        InputError: A detector, a dataset or an option is wrong, or `out` holds someone else's files. Also
            if a detector fails on a clip, once the other detectors' results are in `out`.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> data = build(SAMPLE / "test", "DATA", conditions=["clean"], workers=1)
        >>> class Loudness:
        ...     output = "log_odds"
        ...
        ...     def score(self, waveforms, sampling_rate):
        ...         return [100 * waveform.std() - 5 for waveform in waveforms]
        >>> run = evaluate(Loudness(), data)
        >>> [row["generator"] for row in run.results]
        ['griffinlim', 'piper', 'world']
    """
    split = require_split(split, option("split"))
    plan = Plan.of(options, split=split, method=method, limit=limit, shortcuts=shortcuts, cache=cache)
    if append and not out:
        raise InputError(f"{option('append')} adds to the run in {option('out')}, and none was given.")
    if baseline and out and baseline.resolve() in (out.resolve(), (out / PREVIOUS).resolve()):
        raise InputError(
            f"Writing to {out} would replace the baseline itself; choose another {option('out')}."
        )
    loaders = {spec.name: partial(open_detector, spec) for spec in specify(detectors, options)}
    datasets = open_datasets(data, split)
    with claim(out, RUN, overwrite, shared=True) if out else nullcontext():
        processes.meet()
        earlier = open_earlier_run(out, plan.record) if out and append else None
        if earlier:
            datasets = name_datasets_as_before(earlier, datasets)
        stored = (
            open_baseline(baseline, datasets, plan.choose_clips(datasets)[0], split) if baseline else None
        )
        run, failures = run_detectors(loaders, datasets, plan, earlier)
        try:
            run = replace(run, gate=check_gate(run, stored, {"eer": max_eer, "far": max_far, "frr": max_frr}))
        finally:  # a baseline of other detectors must not cost the results
            if out and processes.rank() == 0:
                run.save(out, overwrite)
    raise_failures(failures)
    return run
