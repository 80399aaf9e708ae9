"""Clips and conditions to a built dataset."""

import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed

from foice_eer_metric import InputError

from .audio import MAX_SECONDS
from .clips import SAMPLE, Clip
from .conditions import DEFAULT_CONDITIONS, DEFAULT_SNR_DB, Condition, Transform, resolve
from .sources import read_source
from .splits import assign_splits
from .storage import (
    SAMPLE_NOTICE,
    UNFINISHED,
    BuiltDataset,
    ColumnKinds,
    Preparation,
    Written,
    balanced_sample,
    check_destination,
    in_shards,
    note_if_pattern,
    publish,
    shard_files,
    trial_notice,
    with_stored_columns,
    write_shards,
)
from .support import processes
from .support.files import digest
from .support.progress import examples, note, track
from .tables import Columns, LabelValues
from .version import VERSION


def build(
    source: Any,
    out: str | Path,
    *,
    protocols: Sequence[str | Path] = (),
    config: str | None = None,
    layout: str | None = None,
    columns: Columns = None,
    key_columns: Columns = None,
    real_label: LabelValues = (),
    fake_label: LabelValues = (),
    where: str | Sequence[str] | Mapping[str, str | Sequence[str]] = (),
    conditions: Sequence[str | Transform] = DEFAULT_CONDITIONS,
    noise: str | Path | None = None,
    snr_db: float | Sequence[float] = DEFAULT_SNR_DB,
    splits: Sequence[float] | None = None,
    trim_silence: bool = False,
    normalize_loudness: bool = False,
    max_seconds: float = MAX_SECONDS,
    limit: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    distributed: bool | None = None,
) -> Path:
    """Write a dataset that stock `load_dataset` opens. An earlier one in `out` stays whole until this one is.

    Args:
        source: A folder, a manifest, a Hub id or a `datasets` dataset.
        out: The dataset's folder.
        protocols: Files of ids and labels, each as "FILE" or "SPLIT=FILE".
        config: The config of a `datasets` source.
        layout: The public corpus that the source is, where it is not recognised; "folders" for none.
        columns: "ROLE=COLUMN,..." or a mapping, for a manifest. A column is a header or a position from 1.
        key_columns: The same for the protocols.
        real_label: The labels that mean real.
        fake_label: The labels that mean fake.
        where: "COLUMN=VALUE[,VALUE]", several of them or a mapping, to keep only those clips.
        conditions: Names, chains such as "noisy+telephone", or functions of (waveform, rng).
        noise: A folder of noise recordings. By default the noise is white.
        snr_db: The signal-to-noise ratio. Several make a sweep.
        splits: The shares of train, validation and test, which will have no speaker in common.
        trim_silence: Whether to remove leading and trailing silence.
        normalize_loudness: Whether to bring every clip to one level.
        max_seconds: Longer clips are named and skipped.
        limit: Make a trial on this many clips, balanced over classes and then generators.
        seed: Of the noise, the rooms, the splits and the trial.
        workers: How many processes to use. By default, one for each core.
        distributed: Whether all the processes of `torchrun` make this call, and share the work. By default
            they do, unless the program has set up `torch.distributed` itself, as a training script has.

    Returns:
        `out`.

    Raises:
        InputError: The source has no readable clips, its labels are unclear, or `out` is someone else's.

    Example:
        >>> from foice_dataset import SAMPLE
        >>> build(SAMPLE / "test", "DATA", conditions=["clean"], workers=1).name
        'DATA'
    """
    out = Path(out)
    snrs_db = np.atleast_1d(snr_db).tolist()
    conditions = conditions.split(",") if isinstance(conditions, str) else conditions
    resolved = resolve(conditions, snrs_db, Path(noise) if noise else None)
    check_destination(out)
    note_if_pattern(out)
    found = read_source(
        source,
        protocols=protocols,
        config=config,
        layout=layout,
        columns=columns,
        key_columns=key_columns,
        real_label=real_label,
        fake_label=fake_label,
        where=where,
    )
    clips = found.clips if splits is None else assign_splits(found.clips, splits, seed)
    clips, stored_columns = with_stored_columns(_placed(clips))
    chosen = clips if limit is None else _trial(clips, limit, seed)
    preparation = Preparation(trim_silence, normalize_loudness, max_seconds, seed)
    is_alone = processes.are_connected() if distributed is None else not distributed
    with processes.alone(is_alone), processes.locked(out, "build", "shards/.lock"):
        batches = _write(out.absolute(), chosen, stored_columns, resolved, preparation, workers)
        written = _joined(batches)
        if processes.rank() == 0:
            publish(
                BuiltDataset(
                    out,
                    fingerprint=digest([[shard["split"], shard["contents"]] for shard in written.shards]),
                    conditions={condition.name: condition.settings for condition in resolved},
                    preparation=asdict(preparation),
                    notice=_notice(clips, len(chosen)),
                    skipped=written.skipped,
                    shards=written.shards,
                    columns=stored_columns,
                    warnings=written.warnings,
                    read_as=list(found.read_as),
                    layout=found.layout,
                )
            )
        processes.meet()  # nobody goes on until it is there
    return out


def _write(
    out: Path,
    clips: Sequence[Clip],
    columns: ColumnKinds,
    conditions: Sequence[Condition],
    preparation: Preparation,
    workers: int | None,
) -> list[Written]:
    """Shares the shards out among the processes, and each one's among its workers. Returns them all."""
    salt = processes.gather(uuid.uuid4().hex)[0]
    if processes.count() > 1:
        rows = [[clip.id, clip.generator, clip.speaker, clip.split, dict(clip.extra)] for clip in clips]
        plan = digest(
            [VERSION, rows, [[each.name, each.settings] for each in conditions], asdict(preparation)]
        )
        _check_agreement(out / UNFINISHED / f".foice-{salt}.partial", plan)
    mine, earlier = processes.my_turns(in_shards(clips)), shard_files(out)
    jobs = (
        delayed(write_shards)(batch, columns, conditions, preparation, out, earlier, salt)
        for batch in mine.values()
    )
    workers = min(workers or cpu_count() // processes.count_here(), len(mine))
    pool = Parallel(max(workers, 1), return_as="generator", batch_size=1)
    written = processes.merge(dict(zip(mine, track(pool(jobs), "Building", len(mine), "shard"), strict=True)))
    return [written[position] for position in sorted(written)]


def _check_agreement(marker: Path, plan: str) -> None:
    """Before hours of work: all must build the same thing, and see the file that the first one makes."""
    if processes.rank() == 0:
        marker.parent.mkdir(exist_ok=True)
        marker.touch()
    if len(set(processes.gather(plan))) > 1:
        raise InputError(
            "The machines of this build differ in their clips, options or versions; "
            "give each the same source, command and installation."
        )
    if not all(processes.gather(marker.exists())):
        raise InputError("--out is another folder on each machine of this build; choose one that they share.")


def _placed(clips: Sequence[Clip]) -> list[Clip]:
    unplaced = [clip.id for clip in clips if clip.split is None]
    if 0 < len(unplaced) < len(clips):
        note(f"No split is given for {examples(unplaced)}, so they go to test.")
    return [replace(clip, split=clip.split or "test") for clip in clips]


def _trial(clips: Sequence[Clip], limit: int, seed: int) -> list[Clip]:
    ids = balanced_sample([(clip.id, clip.generator, str(clip.split)) for clip in clips], limit, seed)
    return [clip for clip in clips if clip.id in ids]


def _joined(batches: Sequence[Written]) -> Written:
    """What all the batches gave, with each skipped or suspect clip named."""
    shards = [shard for batch in batches for shard in batch.shards if shard["clips"]]
    skipped = [clip for batch in batches for clip in batch.skipped]
    warnings = [clip for batch in batches for clip in batch.warnings]
    if processes.rank() == 0:
        for clip in skipped:
            note(f"Skipped {clip['id']}: {clip['reason']}")
        for clip in warnings:
            note(f"Kept {clip['id']}, but {clip['reason']}")
    if not shards:
        first = skipped[0]
        raise InputError(f"None of the clips can be read. The first, {first['id']}: {first['reason']}.")
    return Written(shards, skipped, warnings)


def _notice(clips: Sequence[Clip], chosen: int) -> str | None:
    sentences = []
    sample = os.path.realpath(SAMPLE)  # unlike `Path.resolve`, it bears a loop of links
    if all(Path(os.path.realpath(clip.path)).is_relative_to(sample) for clip in clips):
        sentences.append(SAMPLE_NOTICE)
    if chosen < len(clips):
        sentences.append(trial_notice(chosen, len(clips)))
    return " ".join(sentences) or None
