"""The `probe` method: a linear head on the pooled hidden layers of frozen encoders."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import torch

from foice_dataset.audio import RATE, Waveform, decode, trimmed
from foice_dataset.clips import REAL, StoredClip
from foice_dataset.splits import related_groups
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.files import digest, seed_from
from foice_dataset.support.outputs import Output
from foice_dataset.support.progress import examples, note, track
from foice_eer_metric import InputError

from ..detectors.acceleration.devices import choose_device
from ..detectors.network import Network, tensors_digest
from ..detectors.pretrained import PretrainedNetwork
from ..detectors.spec import DetectorSpec
from ..detectors.starter.loading import Encoder, as_detector, assemble, read_encoder
from ..models.probe import ProbeConfig
from ..scoring.speech import speech_windows
from ..text import counted, joined, share
from .calibration import fit_log_odds, fit_threshold
from .checkpoints import Base, TrainingResult, count_classes, train_once, validation_table
from .data import (
    TRAINING_SECONDS,
    Augmentation,
    Pools,
    TrainingData,
    augmentations,
    read_training_data,
    sample,
    threshold_clips,
)
from .features import FeatureExtractor, Features
from .methods import Settings
from .ridge import Choice, Head, assign_folds, cross_validate, fit_head

_MOST_LAYERS = 12  # by default
_MOST_CLIPS = 3000  # of each class, which is up to 1 GB of features
_MOST_CROSS_VALIDATED = 3000  # rows, since the time grows with the cube
_NOISE_SEED = seed_from("training")  # not a dataset's, so that no copy has the noise of a stored clip


@dataclass(frozen=True)
class HeldOutScorer:
    """Scores each clip with a head that was fitted without its speaker."""

    extractor: FeatureExtractor
    heads: dict[str, Head]  # by clip id. A clip that no head can do without is left out.
    slope: float = 1.0
    offset: float = 0.0

    def score_clips(self, clips: Sequence[StoredClip]) -> pd.DataFrame:
        return self._score(clips, lambda waveform: [waveform])

    def score_windows(self, clips: Sequence[StoredClip], seconds: float) -> pd.DataFrame:
        """A row for each window that a verdict on the clip rests on."""
        return self._score(clips, lambda waveform: speech_windows(waveform, seconds))

    def _score(self, clips: Sequence[StoredClip], cut: Callable[[Waveform], list[Waveform]]) -> pd.DataFrame:
        rows: list[tuple[str, str, str, int]] = []

        def pieces() -> Iterator[Waveform]:
            for clip in track([clip for clip in clips if clip.id in self.heads], "Scoring real clips"):
                for number, piece in enumerate(cut(decode(clip.audio))):
                    rows.append((clip.id, clip.condition, clip.speaker, number))
                    yield piece

        scores = [self.heads[rows[row][0]](each) for row, each in enumerate(self.extractor(pieces()))]
        table = pd.DataFrame(rows, columns=["id", "condition", "speaker", "window"])
        return table.assign(score=self.slope * np.array(scores, float) + self.offset)


@dataclass(frozen=True)
class Probe:
    network: PretrainedNetwork
    result: TrainingResult
    held_out: HeldOutScorer
    real: pd.DataFrame  # the clips that set its threshold, with their held-out scores


def train_probe(spec: DetectorSpec, dataset: BuiltDataset, settings: Settings, output: Output) -> None:
    """It owes nothing to a base, so `spec` is not read."""
    encoders = read_encoders(settings)

    def fit(work: Path) -> tuple[Network, TrainingResult]:
        probe = fit_probe(encoders, dataset, read_training_data(dataset, settings.on, settings), settings)
        note_rate(probe.result.settings["false_alarm_rate"], probe.real, settings)
        return probe.network, probe.result

    train_once(output, base_of(encoders), [each.record for each in encoders], dataset, settings, fit)


def read_encoders(settings: Settings) -> list[Encoder]:
    return [read_encoder(spec, settings.options["layers"] or _MOST_LAYERS) for spec in settings.encoders]


def base_of(encoders: Sequence[Encoder]) -> Base:
    return Base(
        name=" and ".join(each.record["name"] for each in encoders),
        weights=digest([tensors_digest(each.weights) for each in encoders]),
        revision=encoders[0].record["revision"] if len(encoders) == 1 else None,
    )


def note_rate(rate: float, real: pd.DataFrame, settings: Settings) -> None:
    asked, recordings = settings.options["false_alarm_rate"], counted(real.id.nunique(), "real recording")
    too_few = f", which are too few for {share(asked)}" if rate > asked else ""
    note(f"The threshold is set for at most {share(rate)} false alarms, on {recordings}{too_few}.")
    hardest = real.groupby("condition").score.quantile(1 - rate).idxmax()
    if hardest not in settings.names("conditions") and (real.score >= 0).any():
        note(
            f"Real speech in {hardest} audio looks most like a fake, and so decides the threshold. If you "
            "do not expect such audio, build the dataset without it, and fewer fakes will be missed."
        )


def fit_probe(
    encoders: Sequence[Encoder], dataset: BuiltDataset, data: TrainingData, settings: Settings
) -> Probe:
    """Its threshold is 0: even odds, or higher where those would give too many false alarms."""
    train, validation = _usable_clips(data.train), _usable_clips(data.validation)
    if settings.method == "probe" and "validation" not in dataset.splits:
        train, validation = [*train, *validation], []  # nothing needs them to stay unseen
    _require_both_classes(train)
    clips, real = [*train, *validation], threshold_clips(dataset, data, settings.options["false_alarm_rate"])
    speakers = dict(zip([clip.id for clip in (*clips, *real)], related_groups([*clips, *real]), strict=True))
    copies = augmentations(settings.names("augment"))
    rows = _describe(clips, speakers).assign(is_fitted=np.arange(len(clips)) < len(train))
    rows = pd.concat([rows] * (1 + len(copies)), ignore_index=True)

    extractor = FeatureExtractor(encoders, choose_device(settings.encoders[0].device))
    waveforms = chain(map(_middle, clips), *(_augment(clips, each) for each in copies))
    by_row = list(extractor(track(waveforms, "Encoding", len(rows))))
    tried = _rows_to_cross_validate(rows)
    best, *_ = choices = cross_validate(_stack(by_row, tried.index), tried, settings.seed)
    depths = joined(counted(depth, "layer") for depth in best.layers)
    note(f"Cross-validation chose {depths} and a penalty of {best.penalty:g}.")
    head, heads = _fit_heads(by_row, rows[rows.is_fitted], best, speakers, settings.seed)

    scored = [clip for clip in clips if clip.id in heads]
    _require_both_classes(scored)
    scores = np.array([heads[clip.id](by_row[row]) for row, clip in enumerate(clips) if clip.id in heads])
    (slope,), offset, _ = fit_log_odds(scores[:, None], np.array([clip.label for clip in scored]))
    table = HeldOutScorer(extractor, heads, slope).score_clips(real)
    threshold, rate = fit_threshold(table, settings.options["false_alarm_rate"])
    offset = min(offset, -threshold)

    model = assemble([each.first(depth) for each, depth in zip(encoders, best.layers, strict=True)])
    model.set_head(torch.tensor(slope * head.weights), slope * head.bias + offset)
    result = TrainingResult(
        settings=settings.used() | {"layers": best.layers, "penalty": best.penalty, "false_alarm_rate": rate},
        clips=count_classes(train),
        validation=validation_table(scored, slope * scores + offset, settings.names("conditions")[0]),
        cross_validation=[asdict(choice) for choice in choices],
    )
    return Probe(
        as_detector(model, DetectorSpec(None, name="probe"), [*settings.seen, *settings.on]),
        result,
        HeldOutScorer(extractor, heads, slope, offset),
        table.assign(score=table.score + offset),
    )


def _fit_heads(
    by_row: Sequence[list[Features]], rows: pd.DataFrame, choice: Choice, speakers: dict[str, str], seed: int
) -> tuple[Head, dict[str, Head]]:
    """The head that is fitted on all the rows, and for each clip id one that never saw its speaker."""

    def fit(own: pd.DataFrame) -> Head | None:
        has_both = own.label.nunique() == 2
        return fit_head(_stack(by_row, own.index), own.label.to_numpy(), choice) if has_both else None

    folds = assign_folds(rows, "speaker", seed)
    numbers = track([None, *sorted(set(folds.values()))], "Fitting heads", unit="head")
    without = {number: fit(rows[rows.speaker.map(folds) != number]) for number in numbers}
    heads = {name: head for name, speaker in speakers.items() if (head := without[folds.get(speaker)])}
    return cast(Head, without[None]), heads


def _usable_clips(pools: Pools) -> list[StoredClip]:
    """As many as a linear head can use, in equal shares of the generators, and none that shows its length."""
    fakes = max(_MOST_CLIPS // max(len(pools.keys() - {REAL}), 1), 1)
    clips = [
        clip for name, own in pools.items() for clip in sample(own, _MOST_CLIPS if name == REAL else fakes)
    ]
    if len(clips) < (total := sum(map(len, pools.values()))):
        note(f"The probe takes a fixed sample of {len(clips):,} of these {total:,} clips.")
    short = [clip.id for clip in clips if len(trimmed(decode(clip.audio))) < ProbeConfig.window_samples]
    if short := list(dict.fromkeys(short)):
        note(
            f"Left out {counted(len(short), 'clip')} with under a second of sound, so that length is not "
            f"learned: {examples(short)}."
        )
    left_out = set(short)
    return [clip for clip in clips if clip.id not in left_out]


def _require_both_classes(clips: Sequence[StoredClip]) -> None:
    if len({clip.label for clip in clips}) < 2:
        message = "A probe needs real and fake clips of at least a second, each from two or more speakers."
        raise InputError(message, "too_few_clips")


def _describe(clips: Sequence[StoredClip], speakers: dict[str, str]) -> pd.DataFrame:
    corpora = [{name.lower(): value for name, value in clip.extra.items()}.get("corpus") for clip in clips]
    return pd.DataFrame(
        {
            "id": [clip.id for clip in clips],
            "label": [clip.label for clip in clips],
            "generator": [clip.generator for clip in clips],
            "speaker": [speakers[clip.id] for clip in clips],
            "corpus": list(map(str, corpora)),
        }
    )


def _rows_to_cross_validate(rows: pd.DataFrame) -> pd.DataFrame:
    """Whole clips with their copies. The smaller class is the last to lose any."""
    place = rows.id.map(seed_from).groupby(rows.label).rank(method="dense")
    return rows.loc[place.sort_values(kind="stable").index[:_MOST_CROSS_VALIDATED].sort_values()]


def _middle(clip: StoredClip) -> Waveform:
    whole, length = decode(clip.audio), TRAINING_SECONDS * RATE
    return whole[max(len(whole) - length, 0) // 2 :][:length]


def _augment(clips: Sequence[StoredClip], augmentation: Augmentation) -> Iterator[Waveform]:
    """Drawn by the clip's id alone, so that other seeds and targets find its features in the cache."""
    for clip in clips:
        condition = augmentation.draw(np.random.default_rng(seed_from(clip.id, augmentation.name)))
        yield condition.apply(_middle(clip), clip.id, _NOISE_SEED)


def _stack(by_row: Sequence[list[Features]], rows: Iterable[int]) -> list[Features]:
    return [np.stack(own) for own in zip(*(by_row[row] for row in rows), strict=True)]
