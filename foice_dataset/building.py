"""Clips and conditions to a built dataset."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from joblib import Parallel, cpu_count, delayed

from foice_eer_metric import InputError

from .audio import MAX_SECONDS
from .clips import SAMPLE, Clip
from .conditions import DEFAULT_CONDITIONS, DEFAULT_SNR_DB, Transform, resolve
from .files import digest
from .progress import examples, note, track
from .sources import find_clips
from .splits import assign_splits
from .storage import (
    SAMPLE_NOTICE,
    BuiltDataset,
    Preparation,
    check_destination,
    publish,
    write_shards,
)

_CLIPS_IN_SHARD = 64


def build(
    source: Any,
    out: str | Path,
    *,
    protocols: Sequence[str | Path] = (),
    config: str | None = None,
    conditions: Sequence[str | Transform] = DEFAULT_CONDITIONS,
    noise: str | Path | None = None,
    snr_db: float | Sequence[float] = DEFAULT_SNR_DB,
    splits: Sequence[float] | None = None,
    trim_silence: bool = False,
    normalize_loudness: bool = False,
    max_seconds: float = MAX_SECONDS,
    seed: int = 0,
    workers: int | None = None,
) -> Path:
    """Write a dataset that stock `load_dataset` opens. An earlier one in `out` stays whole until this one is.

    Args:
        source: A folder, a manifest, a Hub id or a `datasets` dataset.
        out: The dataset's folder.
        protocols: Files of ids and labels, each as "FILE" or "SPLIT=FILE".
        config: The config of a `datasets` source.
        conditions: Names, or functions of (waveform, rng) that return a waveform.
        noise: A folder of noise recordings. By default the noise is white.
        snr_db: The signal-to-noise ratio. Several make a sweep.
        splits: The shares of train, validation and test, which will have no speaker in common.
        trim_silence: Whether to remove leading and trailing silence.
        normalize_loudness: Whether to bring every clip to one level.
        max_seconds: Longer clips are named and skipped.
        seed: Of the noise, the rooms and the splits.
        workers: How many processes to use. By default, one for each core.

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
    clips = find_clips(source, protocols, config)
    if splits is not None:
        clips = assign_splits(clips, splits, seed)
    batches = _batches(clips)
    preparation = Preparation(trim_silence, normalize_loudness, max_seconds, seed)
    folder, salt = out.absolute() / "shards", uuid.uuid4().hex
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            jobs = (delayed(write_shards)(batch, resolved, preparation, folder, salt) for batch in batches)
            pool = Parallel(min(workers or cpu_count(), len(batches)), return_as="generator", batch_size=1)
            written = list(track(pool(jobs), "Building", len(batches), "shard"))
            shards = [shard for own, _ in written for shard in own if shard["clips"]]
            skipped = [clip for _, own in written for clip in own]
            for clip in skipped:
                note(f"Skipped {clip['id']}: {clip['reason']}")
            if not shards:
                first = skipped[0]
                raise InputError(
                    f"None of the clips can be read. The first, {first['id']}: {first['reason']}."
                )
            fingerprint = digest([[shard["split"], shard["contents"]] for shard in shards])
            notice = (
                SAMPLE_NOTICE
                if all(clip.path.resolve().is_relative_to(SAMPLE.resolve()) for clip in clips)
                else None
            )
            settings = {condition.name: condition.settings for condition in resolved}
            publish(BuiltDataset(out, fingerprint, settings, asdict(preparation), notice, skipped, shards))
    except Timeout:
        raise InputError(
            f"Another build is writing to {out}; wait for it, or choose another --out."
        ) from None
    return out


def _batches(clips: Sequence[Clip]) -> list[list[Clip]]:
    unplaced = [clip.id for clip in clips if clip.split is None]
    if 0 < len(unplaced) < len(clips):
        note(f"No split is given for {examples(unplaced)}, so they go to test.")
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.split or "test", clip.is_fake, clip.generator].append(
            replace(clip, split=clip.split or "test")
        )
    return [
        group[start : start + _CLIPS_IN_SHARD]
        for _, group in sorted(groups.items())
        for start in range(0, len(group), _CLIPS_IN_SHARD)
    ]
