"""Fitting log-odds that mean what they say, and thresholds that hold a false-alarm rate.

The frames here have a row for each clip, or for each window of a clip, with `id`, `speaker` and `score`.
Copies of a recording in other conditions share its id, and have another `condition`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foice_dataset.audio import RATE, decode, encode
from foice_dataset.clips import StoredClip
from foice_dataset.storage import BuiltDataset
from foice_eer_metric.inputs import Scores

from ..detectors.base import Detector
from ..detectors.calibrated import Calibration, RecordingRule
from ..scoring.recordings import speech_stream, speech_window
from ..scoring.scorer import score_clips, stored_clips
from ..scoring.windows import DEFAULT_WINDOW_SECONDS

# In log-odds for one standard deviation. It keeps the order of the scores, and claims next to nothing.
_FLAT_SLOPE = 0.01
_WINDOW_COUNTS = 4 ** np.arange(11)
_CLIPS_IN_A_CALL, _LONGEST_PART_SECONDS = 32, 30
_JOINED = ", joined"  # ends the condition of clips that were joined into calls
_MOST_TAIL_SCORES = 200
# How much further out a fitted tail is read, for its uncertainty. Chosen by simulation.
_TAIL_CAUTION = 0.4


def fit_log_odds(scores: NDArray[np.float64], labels: NDArray[np.int64]) -> tuple[Scores, float, list[int]]:
    """A scale for each column and an offset, by logistic regression, and the columns that were of no use.

    No scale is negative, so a detector is never inverted.
    """
    from sklearn.linear_model import LogisticRegression

    mean, spread = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-12)
    standard, weights, intercept = (scores - mean) / spread, np.full(len(mean), _FLAT_SLOPE), 0.0
    useful, useless = list(range(len(mean))), []
    while useful:
        # Balanced classes make the result a likelihood ratio. The penalty keeps separable scores finite.
        fit = LogisticRegression(C=10, class_weight="balanced").fit(standard[:, useful], labels)
        if fit.coef_.min() > 0:
            weights[useful], intercept = fit.coef_[0], float(fit.intercept_[0])
            break
        useless.append(useful.pop(int(fit.coef_.argmin())))
    return weights / spread, intercept - float(weights / spread @ mean), useless


def supported_rate(n_recordings: int) -> float:
    """The chance that a new real recording scores above all of these, rounded up to two digits."""
    unit = 10 ** (1 - math.floor(math.log10(1 / (n_recordings + 1))))
    return math.ceil(round(unit / (n_recordings + 1), 9)) / unit


def recordings_needed(false_alarm_rate: float) -> int:
    return math.ceil(round(1 / false_alarm_rate, 9)) - 1


def fit_threshold(real: pd.DataFrame, false_alarm_rate: float) -> tuple[float, float]:
    """A threshold that holds in each condition, and its rate: the one asked for, or the lowest supported."""
    n_recordings = count_recordings(real)
    is_supported = n_recordings >= recordings_needed(false_alarm_rate)
    rate = false_alarm_rate if is_supported else supported_rate(n_recordings)
    return max(scores.threshold(rate) for scores in _by_condition(real)), rate


def count_recordings(real: pd.DataFrame) -> int:
    """In the condition that has the fewest."""
    return min(own.id.nunique() for own in _conditions(real))


def calibrate_on(
    clips: pd.DataFrame,
    false_alarm_rate: float,
    dataset: BuiltDataset,
    windows: pd.DataFrame | None = None,
    window_seconds: float | None = None,
    threshold: float | None = None,
) -> Calibration:
    """`clips` may hold fakes too, with a `label`. `windows` are of real speech, as `speech_scores` gives.

    `window_seconds` is what `clips` were scored with. A `threshold` is known to hold the rate for them.
    """
    is_fake = clips.label == 1 if "label" in clips else np.zeros(len(clips), bool)
    real, fake = clips[~is_fake], clips[is_fake]
    fitted, rate = fit_threshold(real, false_alarm_rate)
    threshold = fitted if threshold is None else threshold
    missed = (fake.score < threshold).groupby(fake.condition).mean().to_dict()
    flagged = (real.score >= threshold).groupby(real.condition, sort=False).mean().to_dict()
    return {
        "threshold": threshold,
        "false_alarm_rate": rate,
        "dataset": dataset.folder.resolve().name,
        "conditions": list(flagged),
        "n_real": count_recordings(real),
        "n_speakers": len(set(real.speaker) - {""}) if all(real.speaker) else None,
        "window_seconds": window_seconds,
        "recordings": None if windows is None or windows.empty else fit_recording_rule(windows, rate),
        "errors": {name: {"frr": frr, "far": missed.get(name)} for name, frr in flagged.items()},
    }


def fit_recording_rule(windows: pd.DataFrame, false_alarm_rate: float) -> RecordingRule:
    """The windows of a recording share its rate equally, which holds however alike they are."""
    alone = windows[~windows.condition.str.endswith(_JOINED)] if "condition" in windows else windows
    threshold, rate = fit_threshold(windows, false_alarm_rate)
    tails = [
        [own.tail_threshold(rate / count) for count in _WINDOW_COUNTS[1:]] for own in _by_condition(windows)
    ]
    seconds = windows.window_seconds.iloc[0] if "window_seconds" in windows else DEFAULT_WINDOW_SECONDS
    return {
        "false_alarm_rate": rate,
        "n_real": count_recordings(windows),
        "window_seconds": float(seconds),
        "threshold": fit_threshold(alone, rate)[0],
        "thresholds": np.maximum.accumulate([threshold, *np.max(tails, axis=0)]).tolist(),
    }


def speech_scores(
    detector: Detector,
    dataset: BuiltDataset,
    clips: pd.DataFrame,
    window: float | None = None,
    skip_failures: bool = False,
) -> pd.DataFrame:
    """These rows of the dataset's `describe`, once for each window that a verdict on the clip rests on."""
    samples = speech_window(detector, window)
    stream = speech_stream(detector, samples, cache=True)
    scored = score_clips(stream, stored_clips(dataset, clips), len(clips), skip_failures).windows
    scores = [scored.get(key, []) for key in zip(clips.condition, clips.id, strict=True)]
    return clips.iloc[np.repeat(range(len(clips)), list(map(len, scores)))].assign(
        window=[number for own in scores for number in range(len(own))],
        window_seconds=samples / detector.sampling_rate,
        score=np.array([score for own in scores for score in own], float),
    )


def joined_speech_scores(
    detector: Detector, dataset: BuiltDataset, clips: pd.DataFrame, window: float | None = None
) -> pd.DataFrame:
    """As `speech_scores`, with the clips joined into calls, which count as a condition of their own.

    A window of a call starts in mid-sentence and spans pauses, and so may score higher than any clip alone.
    """
    samples, calls = speech_window(detector, window), {}

    def joined() -> Iterator[StoredClip]:
        for condition, own in groupby(stored_clips(dataset, clips), lambda clip: clip.condition):
            while parts := list(islice(own, _CLIPS_IN_A_CALL)):
                calls[condition, parts[0].id] = [(part.id, part.speaker) for part in parts]
                waveforms = [decode(part.audio)[: _LONGEST_PART_SECONDS * RATE] for part in parts]
                yield replace(parts[0], audio=encode(np.concatenate(waveforms)))

    total, rows = math.ceil(len(clips) / _CLIPS_IN_A_CALL), []
    for call, scores in score_clips(
        speech_stream(detector, samples, True), joined(), total, True
    ).windows.items():
        # Each window goes to the clip at about its place, and each clip gets a window.
        parts, count = calls[call], max(len(calls[call]), len(scores)) if scores else 0
        rows += [
            (call[0] + _JOINED, *parts[row * len(parts) // count], scores[row * len(scores) // count])
            for row in range(count)
        ]
    frame = pd.DataFrame(rows, columns=["condition", "id", "speaker", "score"])
    return frame.assign(window_seconds=samples / detector.sampling_rate)


@dataclass(frozen=True)
class _RealScores:
    """Those of one condition, from the highest down."""

    scores: Scores
    share_above: Scores  # of the recordings, up to and including each score
    n_recordings: int
    n_effective: float  # fewer, as far as one speaker's recordings score alike

    @classmethod
    def of(cls, real: pd.DataFrame) -> "_RealScores":
        real = real.sort_values("score", ascending=False)
        n_recordings = real.id.nunique()
        weights = 1 / real.groupby("id").score.transform("size").to_numpy() / n_recordings
        return cls(real.score.to_numpy(), weights.cumsum(), n_recordings, _effective_count(real))

    def threshold(self, rate: float) -> float:
        """By conformal risk control, which leaves room for the next recording to score above all of these."""
        allowed = rate - (1 - rate) / self.n_effective
        if allowed < -1e-9 and self.n_effective < self.n_recordings:
            return self.tail_threshold(rate)
        return self._passing_all_but(allowed)

    def tail_threshold(self, rate: float) -> float:
        """For a rate beyond the reach of these scores.

        The upper half is fitted as a rising quadratic of its normal quantiles, which spans normal to
        exponential tails.
        """
        from scipy.optimize import nnls
        from scipy.special import ndtri

        count = min(len(self.scores) // 2 + 1, _MOST_TAIL_SCORES)
        top = self.scores[:count]
        z = -ndtri((np.arange(1, count + 1) - 0.375) / (len(self.scores) + 0.25))
        (slope, curvature), _ = nnls(np.c_[z - z[-1], z**2 - z[-1] ** 2], top - top[-1])
        wanted = max(-ndtri(rate), 0)
        wanted *= 1 + _TAIL_CAUTION * wanted / (self.n_recordings * self.n_effective) ** 0.25
        fitted = top[-1] + slope * (wanted - z[-1]) + curvature * (wanted**2 - z[-1] ** 2)
        return max(float(fitted), self._passing_all_but(rate - (1 - rate) / self.n_effective))

    def _passing_all_but(self, share: float) -> float:
        """Midway between two scores, or just above the highest."""
        place = min(int(self.share_above.searchsorted(share + 1e-9)), len(self.scores) - 1)
        must_pass = float(self.scores[place])
        higher = self.scores[self.scores > must_pass]
        return max(must_pass + 1e-6, (must_pass + higher[-1]) / 2 if len(higher) else -math.inf)


def _conditions(real: pd.DataFrame) -> list[pd.DataFrame]:
    return [own for _, own in real.groupby("condition")] if "condition" in real else [real]


def _by_condition(real: pd.DataFrame) -> list[_RealScores]:
    return [_RealScores.of(own) for own in _conditions(real)]


def _effective_count(real: pd.DataFrame) -> float:
    """Kish's effective sample size. A recording with no speaker counts as a speaker of its own."""
    recordings = real.groupby("id").agg(speaker=("speaker", "first"), score=("score", "mean"))
    ranks = recordings.score.rank().to_numpy()
    speakers, _ = pd.factorize(recordings.speaker.where(recordings.speaker != "", recordings.index))
    sizes = np.bincount(speakers)
    if len(sizes) in (1, len(ranks)) or not ranks.var():
        return len(ranks)
    means = np.bincount(speakers, ranks) / sizes
    within = np.square(ranks - means[speakers]).sum() / (len(ranks) - len(sizes))
    correlation = max(0.0, 1 - within / ranks.var(ddof=1))
    return len(ranks) / (1 + correlation * (np.square(sizes).sum() / len(ranks) - 1))
