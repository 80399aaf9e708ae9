"""`evaluate`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from foice_dataset.clips import require_split
from foice_dataset.support import processes
from foice_dataset.support.processes import locked
from foice_eer_metric.records import EerMethod

from ..detectors.loading import DetectorSource, as_list, check_settings
from ..detectors.options import Labels, LoadOptions, Precision, settings_as_keywords
from ..detectors.resolving import resolve_all
from ..results.commands import made_by, python_call
from ..results.runs import check_destination
from ..results.slicing import Columns, Slicing, Where
from ..runs import Run
from .evaluation.appending import earlier_run
from .evaluation.datasets import open_datasets
from .evaluation.plan import Plan, ThresholdChoice
from .evaluation.running import raise_failures, run_detectors


@settings_as_keywords
def evaluate(
    detectors: DetectorSource | Sequence[DetectorSource],
    data: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    split: str = "test",
    window: float | None = None,
    threshold: ThresholdChoice = None,
    method: EerMethod = "interpolated",
    where: Where = None,
    by: Columns = None,
    cross: Columns = None,
    limit: int | None = None,
    append: bool = False,
    shortcuts: bool = False,
    skip_failures: bool = False,
    cache: bool = True,
    precision: Precision = "float32",
    device: str | None = None,
    fake_label: Labels | None = None,
    real_label: Labels | None = None,
    trust_remote_code: bool = False,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Run:
    """Score every condition of one split.

    Args:
        detectors: One or several, each as `load_detector` takes it.
        data: A folder from `foice_dataset.build`, or several. Each keeps its own real clips.
        out: The folder to write the run to, if any.
        split: "train", "validation" or "test".
        window: Cover each clip in windows of this many seconds. By default a detector gets its
            published input, or the window that it was calibrated with.
        threshold: In log-odds, or "validation" for each detector's EER threshold on the clean audio of
            that split. By default a calibrated detector's own, and otherwise 0.
        method: How the EER is read off the curve.
        where: Only the clips that have these values, as "COLUMN=V,V", several of those, or a mapping.
        by: A column, or several, for each of whose values there is a result. Numbers are binned.
        cross: A column, or several, whose groups of real clips are each set against each generator.
        limit: A trial on this many clips of each dataset, seeded and balanced.
        append: Whether to add to the run in `out`.
        shortcuts: Whether to measure how the scores move with silence, loudness and bandwidth.
        skip_failures: Whether to leave out, and count, the clips that a detector raises or gives NaN on.
        cache: Whether to reuse and store scores.
        precision: As in `load_detector`.
        device: As in `load_detector`.
        fake_label: As in `load_detector`.
        real_label: As in `load_detector`.
        trust_remote_code: As in `load_detector`.
        revision: As in `load_detector`.
        token: As in `load_detector`.
        subfolder: As in `load_detector`.
        settings: As in `load_detector`.

    Returns:
        The scores, and the results for each detector, dataset, generator and condition.

    Raises:
        InputError: A detector, the dataset or a keyword is wrong, or `out` holds someone else's files.
            Also if a detector fails on a clip, once the other detectors' results are in `out`.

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
    call = python_call(evaluate, locals())
    sources, folder = as_list(detectors), None if out is None else Path(out)
    options = LoadOptions(
        precision=precision,
        device=device,
        fake_label=fake_label,
        real_label=real_label,
        trust_remote_code=trust_remote_code,
        revision=revision,
        token=token,
        subfolder=subfolder,
        settings=settings or {},
    )
    plan = Plan(
        split=require_split(split, "--split"),
        window=window,
        threshold=threshold,
        method=method,
        slicing=Slicing.of(where, by, cross),
        limit=limit,
        shortcuts=shortcuts,
        skip_failures=skip_failures,
        cache=cache,
    )
    check_settings(sources, options)
    datasets = open_datasets(data)
    if folder:
        check_destination(folder)
    processes.meet()
    # Two jobs that appended at once would each write a run without the other's results.
    with made_by(call), locked(folder, "evaluate") if append and folder else nullcontext():
        earlier = earlier_run(folder) if append else None
        run = run_detectors(resolve_all(sources, options), datasets, plan, earlier)
        if folder and processes.rank() == 0:
            run.save(folder)
    raise_failures(run)
    return run
