"""`--method probe`: a linear head on the pooled hidden layers of frozen encoders."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from foice_dataset.audio import decode, trimmed
from foice_dataset.clips import REAL, StoredClip
from foice_dataset.splits import related_groups
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.files import digest, seed_from
from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ...detectors.classifiers.base import Classifier, tensors_digest
from ...detectors.classifiers.encoders import Encoder, assemble, read_encoder
from ...detectors.classifiers.pretrained import PretrainedClassifier
from ...detectors.kinds import DetectorSource
from ...detectors.options import LoadOptions
from ...detectors.resolving import name_of
from ...detectors.torch_detector import choose_device
from ...models.probe import ProbeConfig
from ..augmenting import augmentations
from ..checkpoints import Base, finished_key, refuse_own_folder, validation_table, write_once
from ..data import Pools, read_training_data, sample
from ..settings import Settings
from . import head
from .features import Example, pooled_features

DEFAULT_AUGMENTATIONS = ("noisy", "denoised")
_MOST_CLIPS = 3000  # of each class. With their copies, about 1 GB of features
_MOST_CROSS_VALIDATED = 3000  # rows, since the time grows with the cube


def train_probe(
    source: DetectorSource, dataset: BuiltDataset, out: Path, settings: Settings, options: LoadOptions
) -> None:
    """On `settings.encoder`, which `source` is the first of."""
    finished_key(out)  # someone else's folder is refused before anything loads
    for name in settings.encoder:
        refuse_own_folder(out, name)
    encoders = [read_encoder(name, name_of(name), settings.layers, options) for name in settings.encoder]
    base = Base(
        name=" and ".join(each.record["name"] for each in encoders),
        weights=digest([tensors_digest(each.weights) for each in encoders]),
        revision=encoders[0].record["revision"] if len(encoders) == 1 else None,
    )
    fit = partial(_fit, encoders, dataset, settings, choose_device(options.device))
    write_once(out, base, [each.record for each in encoders], dataset, settings, fit)


def _fit(
    encoders: Sequence[Encoder], dataset: BuiltDataset, settings: Settings, device: torch.device, work: Path
) -> tuple[Classifier, dict[str, Any]]:
    data = read_training_data(dataset, settings.on, settings.conditions or ())
    train, validation = _usable(data.train), _usable(data.validation)
    if len({clip.label for clip in train}) < 2:
        raise InputError("A probe needs real and fake training clips of at least a second.")
    augment = DEFAULT_AUGMENTATIONS if settings.augment is None else settings.augment
    copies = [None, *augmentations(augment)]
    rows = _described([*train, *validation]).loc[lambda each: each.index.repeat(len(copies))]
    rows["is_copy"] = np.resize([copy is not None for copy in copies], len(rows))
    # Validation clips help to choose, and are kept from the head so that they can still set a threshold.
    rows["is_fitted"] = (rows.index < len(train)) | (
        settings.method == "probe" and "validation" not in dataset.splits
    )
    rows = rows.reset_index(drop=True)
    features = pooled_features(
        encoders, [Example.of(clip, copy) for clip in (*train, *validation) for copy in copies], device
    )

    tried = _cross_validated_rows(rows)
    augmented = [False, True] if settings.augment is None else [bool(augment)]
    best, *_ = trials = head.cross_validate(
        [each[tried.index] for each in features], tried, augmented, settings.seed
    )
    fitted = rows[rows.is_fitted]
    weights, bias = head.fit([each[fitted.index] for each in features], fitted, best.choice)
    heard = (~tried.is_copy | best.choice.is_augmented).to_numpy()
    slope, offset = head.to_log_odds(best.scores[heard], tried.label.to_numpy()[heard])

    probe = assemble([each.first(n) for each, n in zip(encoders, best.choice.layers, strict=True)])
    probe.set_head(torch.tensor(slope * weights), slope * bias + offset)
    classifier = PretrainedClassifier("probe", probe, probe.config.feature_extractor(), LoadOptions())
    classifier.generators_seen = list(dict.fromkeys([*settings.seen, *settings.on]))
    chosen = {
        "encoder": [each.record["name"] for each in encoders],
        "layers": list(best.choice.layers),
        "penalty": best.choice.penalty,
        "augment": list(augment) if best.choice.is_augmented else [],
    }
    note(
        f"Cross-validation chose {' and '.join(map(str, best.choice.layers))} layer(s), a penalty of "
        f"{best.choice.penalty:g}, and {' and '.join(augment) if best.choice.is_augmented else 'no'} copies."
    )
    plain = ~tried.is_copy.to_numpy()
    return classifier, {
        "settings": settings.used() | chosen,
        "validation": validation_table(
            slope * best.scores[plain] + offset, tried.generator.to_numpy(str)[plain]
        ),
        "cross_validation": [{**vars(trial.choice), "loss": trial.loss} for trial in trials],
    }


def _usable(pools: Pools) -> list[StoredClip]:
    """As many as a linear head can use, in equal shares of the generators, and none that shows its length."""
    fakes = max(_MOST_CLIPS // max(len(pools.keys() - {REAL}), 1), 1)
    clips = [
        clip for name, own in pools.items() for clip in sample(own, _MOST_CLIPS if name == REAL else fakes)
    ]
    if len(clips) < (total := sum(map(len, pools.values()))):
        note(f"The probe takes a fixed sample of {len(clips)} of these {total} clips.")
    is_short = [len(trimmed(decode(clip.audio))) < ProbeConfig.window_samples for clip in clips]
    if short := [clip.id for clip, left_out in zip(clips, is_short, strict=True) if left_out]:
        note(
            f"Left out {len(short)} clip(s) with under a second of sound, so that length is not learned: "
            f"{examples(short)}."
        )
    return [clip for clip, left_out in zip(clips, is_short, strict=True) if not left_out]


def _described(clips: Sequence[StoredClip]) -> pd.DataFrame:
    corpora = [{name.lower(): value for name, value in clip.extra.items()}.get("corpus") for clip in clips]
    return pd.DataFrame(
        {
            "id": [clip.id for clip in clips],
            "label": [clip.label for clip in clips],
            "generator": [clip.generator for clip in clips],
            "speaker": related_groups(clips),
            "corpus": list(map(str, corpora)),
        }
    )


def _cross_validated_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Whole clips with their copies. The smaller class is the last to lose any."""
    place = rows.id.map(seed_from).groupby(rows.label).rank(method="dense")
    return rows.loc[place.sort_values(kind="stable").index[:_MOST_CROSS_VALIDATED].sort_values()]
