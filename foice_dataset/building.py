"""Clips and conditions to a built dataset."""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar, Unpack

import numpy as np
from joblib import Parallel, cpu_count, delayed

from foice_eer_metric.problems import InputError, option

from .audio import MAX_SECONDS
from .clips import SAMPLE, Clip
from .conditions import CONDITIONS, DEFAULT_CONDITIONS, DEFAULT_SNR_DB, Condition, Transform, resolve
from .preparation import Preparation, audio_digest
from .rebuilding import EarlierBuild
from .selection import balanced_sample, subset_notice
from .sources import Source, SourceOptions, read_source
from .splits import assign_splits, note_weaknesses, validate_shares
from .storage import (
    DATASET,
    SAMPLE_NOTICE,
    UNFINISHED,
    BuiltDataset,
    ColumnKind,
    Written,
    in_shards,
    publish,
    shard_files,
    with_stored_columns,
    write_shards,
)
from .support import processes
from .support.files import digest
from .support.options import Count, Number, Option, Positive, WholeNumber, command, options_of
from .support.outputs import Overwrite, claim
from .support.progress import examples, note, track
from .version import VERSION

T = TypeVar("T")

_CLIPS_NAMED = 10  # in notes; foice.json has them all


class BuildOptions(SourceOptions, total=False):
    noise: Annotated[
        str | Path | None, Option("A folder of noise recordings, in place of white noise.", "DIR")
    ]
    snr_db: Annotated[
        Number | Sequence[Number],
        Option(
            "The signal-to-noise ratio in dB. Several values make a condition for each.",
            "DB",
            default=DEFAULT_SNR_DB,
            flags=("--snr",),
        ),
    ]
    splits: Annotated[
        Sequence[Number] | None,
        Option(
            "Divide the clips into train, validation and test in these shares, with no speaker in common.",
            "0.6,0.2,0.2",
            repeats=False,
        ),
    ]
    trim_silence: Annotated[bool, Option("Remove leading and trailing silence.", default=False)]
    normalize_loudness: Annotated[bool, Option("Bring every clip to the same level.", default=False)]
    max_seconds: Annotated[
        Positive, Option("Skip clips that are longer than this.", "S", default=MAX_SECONDS)
    ]
    limit: Annotated[
        Count | None, Option("Build a subset of N clips, balanced over classes and generators.", "N")
    ]
    seed: Annotated[int, Option("The seed for noise, rooms, splits and the subset.", default=0)]
    workers: Annotated[
        WholeNumber | None, Option("How many processes to use. Default: one for each core.", "N")
    ]


@command
def build(
    source: Annotated[
        str | Path | Any,
        Option(
            "A folder of real/ and fake/<generator>/, a public corpus, a manifest, a Kaldi folder, "
            "or a `datasets` dataset or its Hub id.",
            positional=True,
        ),
    ],
    out: Annotated[str | Path, Option("The folder to write the dataset to.", "DATA")],
    *,
    conditions: Annotated[
        Sequence[str | Transform],
        Option(
            f"The conditions to build: {', '.join(CONDITIONS)}, or your own as module:function. "
            "A + chains them, as in noisy+telephone.",
            "A,B",
        ),
    ] = DEFAULT_CONDITIONS,
    overwrite: Overwrite = False,
    distributed: Annotated[
        bool | None,
        Option(
            "Whether all the processes of `torchrun` make this call, and share the work. By default they do, "
            "unless the program has set up `torch.distributed` itself.",
            python_only=True,
        ),
    ] = None,
    **options: Unpack[BuildOptions],
) -> Path:
    """Write a dataset that stock `load_dataset` opens. An earlier one in `out` stays whole until this one is.

    Returns:
        `out`.

    Raises:
        InputError: The source has no readable clips, its labels are unclear, or `out` holds clips or files
            that would be lost.

    Example:
        >>> from foice_dataset import SAMPLE
        >>> build(SAMPLE / "test", "DATA", conditions=["clean"], workers=1).name
        'DATA'
    """
    out, noise = Path(out), options["noise"]
    names = conditions.split(",") if isinstance(conditions, str) else conditions
    resolved = resolve(names, np.atleast_1d(options["snr_db"]).tolist(), Path(noise) if noise else None)
    shares = None if options["splits"] is None else validate_shares(options["splits"])
    preparation = Preparation(
        options["trim_silence"], options["normalize_loudness"], options["max_seconds"], options["seed"]
    )
    is_alone = processes.are_connected() if distributed is None else not distributed
    with processes.alone(is_alone), claim(out, DATASET, overwrite, shared=True) as output:
        _note_if_pattern(out)
        earlier = EarlierBuild(out, overwrite)
        found = read_source(source, **options_of(SourceOptions, options))
        clips, columns = with_stored_columns(found.clips)
        known = earlier.splits_to_keep(clips, shares, preparation.seed)
        clips = _choose_clips(clips, shares, known, preparation, options)
        present = (clip.id for clip in clips if clip.path.is_file())
        earlier.refuse_loss(present, [each.name for each in resolved])
        earlier.refuse_moves(clips, shares)
        batches = write_clips(out, clips, columns, resolved, preparation, options["workers"])
        dataset = assemble(out, batches, found, columns, resolved, preparation)
        gone = {clip["id"] for clip in dataset.skipped} | earlier.replaced_ids(batches, preparation)
        earlier.refuse_loss((clip.id for clip in clips if clip.id not in gone), dataset.conditions)
        if processes.rank() == 0:
            publish(replace(dataset, notice=_notice(found.clips, len(clips)), shares=shares), output)
        processes.meet()  # nobody goes on until it is there
    return out


def write_clips(
    out: Path,
    clips: Sequence[Clip],
    columns: Mapping[str, ColumnKind],
    conditions: Sequence[Condition],
    preparation: Preparation,
    workers: int | None,
) -> list[Written]:
    """Write the shards that `out` does not hold yet. They are no part of its dataset until `publish`."""
    out, salt = out.absolute(), processes.gather(uuid.uuid4().hex)[0]
    if processes.count() > 1:
        rows = [[clip.id, clip.generator, clip.speaker, clip.split, dict(clip.extra)] for clip in clips]
        plan = digest(
            [VERSION, rows, [[each.name, each.settings] for each in conditions], asdict(preparation)]
        )
        _check_agreement(out / UNFINISHED / f".foice-{salt}.partial", plan)
    write = partial(
        write_shards,
        columns=columns,
        conditions=conditions,
        preparation=preparation,
        out=out,
        earlier=shard_files(out),
        salt=salt,
    )
    return _map_shards(write, clips, workers, "Building")


def assemble(
    out: Path,
    batches: Sequence[Written],
    source: Source,
    columns: dict[str, ColumnKind],
    conditions: Sequence[Condition],
    preparation: Preparation,
) -> BuiltDataset:
    """The dataset that these batches make, with each skipped or doubtful clip named."""
    shards = [shard for batch in batches for shard in batch.shards if shard["clips"]]
    skipped = list({clip["id"]: clip for batch in batches for clip in batch.skipped}.values())
    warnings = [clip for batch in batches for clip in batch.warnings]
    if not shards:
        message = f"None of the clips can be read. The first is {skipped[0]['id']}: {skipped[0]['reason']}."
        raise InputError(message, "no_audio")
    if processes.rank() == 0:
        for clip in skipped[:_CLIPS_NAMED]:
            note(f"Skipped {clip['id']}: {clip['reason']}.")
        for clip in warnings[:_CLIPS_NAMED]:
            note(f"Kept {clip['id']}, but {clip['reason']}.")
    split_of = {name: batch.shards[0]["split"] for batch in batches for name in batch.digests}
    copies = _find_copies(batch.digests for batch in batches)
    return BuiltDataset(
        out,
        fingerprint=digest([[shard["split"], shard["contents"]] for shard in shards]),
        conditions={condition.name: condition.settings for condition in conditions},
        preparation=asdict(preparation),
        notice=None,
        skipped=skipped,
        shards=shards,
        columns=columns,
        warnings=warnings,
        read_as=list(source.read_as),
        layout=source.layout,
        copies=[{name: split_of[name] for name in same} for same in copies],
        shares=None,
    )


def _choose_clips(
    clips: list[Clip],
    shares: list[float] | None,
    known: list[Clip],
    preparation: Preparation,
    options: BuildOptions,
) -> list[Clip]:
    """The clips to build, each with its split."""
    if shares is None:
        if 0 < len(unplaced := [clip.id for clip in clips if clip.split is None]) < len(clips):
            note(f"These clips have no split, and go to test: {examples(unplaced)}.")
        return _subset([replace(clip, split=clip.split or "test") for clip in clips], options)
    divide = partial(assign_splits, clips, shares, preparation.seed, earlier=known)
    clips = divide()
    # Finding copies takes decoding, so it waits until the subset is known.
    chosen = _subset(clips, options)
    digests = _map_shards(partial(_digests, preparation), chosen, options["workers"], "Looking for copies")
    if copies := _find_copies(digests):
        clips = divide(copies)
    note_weaknesses(clips, shares)
    ids = {clip.id for clip in chosen}
    return [clip for clip in clips if clip.id in ids]


def _subset(clips: list[Clip], options: BuildOptions) -> list[Clip]:
    if options["limit"] is None:
        return clips
    rows = [(clip.id, clip.generator, str(clip.split)) for clip in clips]
    ids = balanced_sample(rows, options["limit"], options["seed"])
    return [clip for clip in clips if clip.id in ids]


def _digests(preparation: Preparation, clips: Sequence[Clip]) -> dict[str, str]:
    loaded = preparation.load(clips)
    return {
        clip.id: found for clip, audio, _ in loaded if audio is not None and (found := audio_digest(audio))
    }


def _find_copies(digests: Iterable[Mapping[str, str]]) -> list[list[str]]:
    """The groups of ids that have the same digest."""
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    for name, found in (pair for batch in digests for pair in batch.items()):
        groups[found][name] = None
    return [list(same) for same in groups.values() if len(same) > 1]


def _map_shards(
    function: Callable[[list[Clip]], T], clips: Sequence[Clip], workers: int | None, description: str
) -> list[T]:
    """Shares the shards out among the processes, and each one's among its workers. Returns every result."""
    mine = processes.my_turns(in_shards(clips))
    workers = min(workers or cpu_count() // processes.count_here(), len(mine))
    results = Parallel(max(workers, 1), return_as="generator", batch_size=1)(
        map(delayed(function), mine.values())
    )
    merged = processes.merge(dict(zip(mine, track(results, description, len(mine), "shard"), strict=True)))
    return [merged[position] for position in sorted(merged)]


def _check_agreement(marker: Path, plan: str) -> None:
    """Before hours of work: all must build the same thing, and see the file that the first one makes."""
    if processes.rank() == 0:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    if len(set(processes.gather(plan))) > 1:
        raise InputError(
            "The machines of this build differ in their clips, options or versions; "
            "give each the same source, command and installation.",
            "machines_differ",
        )
    if not all(processes.gather(marker.exists())):
        message = (
            f"{option('out')} is another folder on each machine of this build; choose one that they share."
        )
        raise InputError(message, "machines_differ")


def _note_if_pattern(out: Path) -> None:
    if patterns := [part for part in Path(os.path.realpath(out)).parts if re.search(r"[*?]|\[.+\]", part)]:
        note(
            f"`load_dataset` will read the name {patterns[0]!r} as a pattern, and may not find {out}. "
            "foice itself opens it; for `load_dataset`, use a path without [ ] * or ?."
        )


def _notice(clips: Sequence[Clip], chosen: int) -> str | None:
    sentences = []
    sample = os.path.realpath(SAMPLE)  # unlike `Path.resolve`, it tolerates a loop of links
    if all(Path(os.path.realpath(clip.path)).is_relative_to(sample) for clip in clips):
        sentences.append(SAMPLE_NOTICE)
    if chosen < len(clips):
        sentences.append(subset_notice(chosen, len(clips)))
    return " ".join(sentences) or None
