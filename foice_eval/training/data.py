"""The clips that a run trains and validates on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from foice_dataset.clips import REAL, StoredClip
from foice_dataset.splits import related_groups
from foice_dataset.storage import BuiltDataset, count_clips
from foice_dataset.support.files import seed_from
from foice_dataset.support.progress import note, track
from foice_eer_metric import InputError

Pools = dict[str, list[StoredClip]]  # by generator, with the real clips under REAL

_HELD_OUT_SHARE = 0.2
_VALIDATION_CLIPS = 200  # of each generator


@dataclass(frozen=True)
class TrainingData:
    train: Pools
    validation: Pools


def read_training_data(
    dataset: BuiltDataset, generators: Sequence[str], conditions: Sequence[str]
) -> TrainingData:
    """Reads the train and validation splits, and never the test split. The audio stays on disk."""

    def read(split: str) -> list[StoredClip]:
        shards = [shard for name in conditions for shard in dataset.select(split, name, generators)]
        return list(track(dataset.clips_on_disk(shards), f"Checking the {split} split", count_clips(shards)))

    train, validation = read("train"), read("validation")
    if len({clip.label for clip in train}) < 2:
        raise InputError(
            f"The train split of {dataset.folder} has no real clips; training needs both classes."
        )
    if len({clip.label for clip in validation}) < 2:
        train, validation = _hold_out(train)
    return TrainingData(
        _pools(train), {name: sample(clips, _VALIDATION_CLIPS) for name, clips in _pools(validation).items()}
    )


def sample(clips: Sequence[StoredClip], count: int) -> list[StoredClip]:
    return sorted(clips, key=lambda clip: seed_from(clip.id, clip.condition))[:count]


def _pools(clips: Sequence[StoredClip]) -> Pools:
    pools = defaultdict(list)
    for clip in clips:
        pools[clip.generator].append(clip)
    return dict(pools)


def _hold_out(clips: list[StoredClip]) -> tuple[list[StoredClip], list[StoredClip]]:
    """A fifth of the speakers, or more if it takes more to have both classes, but never a whole generator."""
    groups = related_groups(clips)
    generators = defaultdict(set)
    for clip, group in zip(clips, groups, strict=True):
        generators[group].add(clip.generator)
    held: set[str] = set()
    held_classes: set[bool] = set()
    groups_left = Counter(name for names in generators.values() for name in names)
    for group in sorted(generators, key=seed_from):
        classes = {name == REAL for name in generators[group]}
        is_wanted = not classes <= held_classes or len(held) < _HELD_OUT_SHARE * len(generators)
        if is_wanted and all(groups_left[name] > 1 for name in generators[group]):
            held.add(group)
            held_classes |= classes
            groups_left.subtract(generators[group])
    if len(held_classes) < 2:
        raise InputError(
            "There is no validation split with both classes, and the train split has too few speakers "
            "to hold some out. Add speakers, or build with --splits 0.6,0.2,0.2."
        )
    note(f"No validation split: holding out {len(held)} of {len(generators)} training speaker groups.")
    pairs = list(zip(clips, groups, strict=True))
    train = [clip for clip, group in pairs if group not in held]
    return train, [clip for clip, group in pairs if group in held]
