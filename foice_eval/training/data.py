"""The clips that a run trains and validates on, and their augmentation."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foice_dataset.clips import REAL, StoredClip
from foice_dataset.conditions import Condition, resolve
from foice_dataset.splits import related_groups
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.files import seed_from
from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from .methods import Settings

Pools = dict[str, list[StoredClip]]  # by generator, with the real clips under REAL

TRAINING_SECONDS = 4
_HELD_OUT_SHARE = 0.2
_VALIDATION_CLIPS = 200  # of each generator, in each condition
_RECORDINGS_A_FALSE_ALARM = 25  # more would cost scoring, and hardly move a threshold
_SNRS_DB = (5.0, 10.0, 15.0, 20.0)


@dataclass(frozen=True)
class TrainingData:
    train: Pools
    validation: Pools


@dataclass(frozen=True)
class Augmentation:
    """A condition that is applied to real clips and fakes alike."""

    name: str
    variants: Sequence[Condition]  # one for each SNR, if it adds noise

    def draw(self, rng: np.random.Generator) -> Condition:
        return self.variants[int(rng.integers(len(self.variants)))]


def augmentations(names: Sequence[str]) -> list[Augmentation]:
    """Any condition, chain or function that `build` takes. Clean audio is always trained on."""
    found = {}
    for name in names:
        (condition,) = resolve([name])
        variants = resolve([name], _SNRS_DB) if "snr_db" in condition.settings else [condition]
        found[condition.name] = Augmentation(condition.name, variants)
    return [each for each in found.values() if each.name != "clean"]


def read_training_data(dataset: BuiltDataset, generators: Sequence[str], settings: Settings) -> TrainingData:
    """From the train and validation splits, without audio that is also in a later one. It stays on disk."""
    conditions = settings.names("conditions")
    train, validation = (
        [clip for name in conditions for clip in dataset.clips_for_fitting(split, name, generators)]
        for split in ("train", "validation")
    )
    if missing := {REAL, *generators} - {clip.generator for clip in train}:
        message = f"The train split of {dataset.folder} has no {min(missing)} clips that can be trained on."
        raise InputError(message, "nothing_left", generator=min(missing))
    if len({clip.label for clip in validation}) < 2:
        train, validation = _hold_out(train)
    most = _VALIDATION_CLIPS * len(conditions)
    return TrainingData(_pools(train), {name: sample(own, most) for name, own in _pools(validation).items()})


def threshold_clips(dataset: BuiltDataset, data: TrainingData, false_alarm_rate: float) -> list[StoredClip]:
    """Real recordings in each of the dataset's conditions. Those that were not trained on are taken first."""
    clips = []
    for split in ("train", "validation"):
        leaked, real = dataset.leaked_ids(split), dataset.select(split, None, [])
        clips += [clip for clip in dataset.clips_on_disk(real) if clip.id not in leaked]
    trained = {clip.id for clip in data.train[REAL]}
    order = sorted({clip.id for clip in clips}, key=lambda name: (name in trained, seed_from(name)))
    chosen = set(order[: round(_RECORDINGS_A_FALSE_ALARM / false_alarm_rate)])
    return [clip for clip in clips if clip.id in chosen]


def sample(clips: Sequence[StoredClip], count: int) -> list[StoredClip]:
    return sorted(clips, key=lambda clip: seed_from(clip.id, clip.condition))[:count]


def clips_in(pools: Pools) -> list[StoredClip]:
    return [clip for clips in pools.values() for clip in clips]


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
            "to hold some out. Add speakers, or a validation split.",
            "too_few_speakers",
        )
    note(f"Validating on {len(held)} of the train split's {len(generators)} speaker groups.")
    pairs = list(zip(clips, groups, strict=True))
    train = [clip for clip, group in pairs if group not in held]
    return train, [clip for clip, group in pairs if group in held]
