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

from . import SAMPLE, card
from .audio import MAX_SECONDS
from .built import FORMAT, MANIFEST, SAMPLE_NOTICE, BuiltDataset
from .clips import Clip
from .conditions import DEFAULT_CONDITIONS, DEFAULT_SNR_DB, Transform, resolve
from .files import digest, replacing, to_json
from .progress import examples, note, track
from .shards import SHARD_NAME, Preparation, write_shards
from .sources import find_clips
from .version import VERSION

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
    """Write a dataset that stock `load_dataset` opens, and return its folder.

    `source` is a folder, a manifest, a Hub id or a `datasets` dataset. A protocol is "FILE" or
    "SPLIT=FILE". A condition is a name, or a function of (waveform, rng) that returns a waveform.
    An earlier dataset in `out` stays whole until this one is.
    """
    out = Path(out)
    snrs_db = np.atleast_1d(snr_db).tolist()
    conditions = conditions.split(",") if isinstance(conditions, str) else conditions
    resolved = resolve(conditions, snrs_db, Path(noise) if noise else None)
    _check_destination(out)
    clips = find_clips(source, protocols, config)
    if splits is not None:
        from .splits import assign_splits

        clips = assign_splits(clips, splits, seed)
    batches = _batches(clips)
    preparation = Preparation(trim_silence, normalize_loudness, max_seconds, seed)
    folder, salt = out.absolute() / "shards", uuid.uuid4().hex
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            jobs = (delayed(write_shards)(batch, resolved, preparation, folder, salt) for batch in batches)
            pool = Parallel(min(workers or cpu_count(), len(batches)), return_as="generator", batch_size=1)
            shards = [s for done in track(pool(jobs), "Building", len(batches), "shard") for s in done]
            skipped = list({clip["id"]: clip for shard in shards for clip in shard.pop("skipped")}.values())
            for clip in skipped:
                note(f"Skipped {clip['id']}: {clip['reason']}")
            shards = [shard for shard in shards if shard["clips"]]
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
            _publish(BuiltDataset(out, fingerprint, settings, asdict(preparation), notice, skipped, shards))
    except Timeout:
        raise InputError(
            f"Another build is writing to {out}; wait for it, or choose another --out."
        ) from None
    return out


def _check_destination(out: Path) -> None:
    if (out / MANIFEST).exists():
        BuiltDataset.open(out)
    if (out / card.CARD).exists() and not card.is_ours(out / card.CARD):
        raise InputError(
            f"{out / card.CARD} is not a card that foice wrote; choose another --out or move it."
        )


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


def _publish(dataset: BuiltDataset) -> None:
    """Swap in the card and the manifest once both are on disk, and only then drop the old shards."""
    record = {"format": FORMAT, "version": VERSION, **asdict(dataset)}
    del record["folder"]
    with replacing(dataset.folder / MANIFEST) as manifest, replacing(dataset.folder / card.CARD) as readme:
        manifest.write_text(to_json(record), "utf-8")
        readme.write_text(card.render(dataset), "utf-8")
    in_use = {Path(shard["file"]).name for shard in dataset.shards}
    for path in (dataset.folder / "shards").iterdir():
        if SHARD_NAME.fullmatch(path.name) and path.name not in in_use:
            path.unlink()
