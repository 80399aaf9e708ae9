"""Which shortcuts a detector takes. The audit says which ones the data offers."""

import pandas as pd

from foice_dataset.storage import BuiltDataset
from foice_eer_metric import measure

from ...results.records import ShortcutRow
from ...scoring.scorer import Scorer
from ...scoring.shortcuts import CHANGES, changed_clips
from .plan import take_subset

SAMPLE_CLIPS = 64
TAKEN_MOVE = 0.25  # in standard deviations of the scores


def shortcut_rows(
    scorer: Scorer, dataset: BuiltDataset, scored: pd.DataFrame, threshold: float
) -> list[ShortcutRow]:
    """`scored` holds one detector's clips of this dataset."""
    conditions = scored.condition.unique()
    condition = "clean" if "clean" in conditions else conditions[0]
    before = take_subset(scored[scored.condition == condition], SAMPLE_CLIPS)
    ids = set(before.id)
    clips = (
        clip for clip in dataset.clips(dataset.select(before.split.iloc[0], condition)) if clip.id in ids
    )
    after = scorer.score(changed_clips(clips), len(ids) * len(CHANGES))
    both = {name: after.joined(before.assign(condition=name, before=before.score)) for name in CHANGES}
    return [_row(name, clips, threshold) for name, clips in both.items() if len(clips)]


def _row(change: str, clips: pd.DataFrame, threshold: float) -> ShortcutRow:
    shifts, spread = clips.score - clips.before, float(clips.before.std(ddof=0))
    by_label = shifts.groupby(clips.label).mean().to_dict()
    move = float(shifts.abs().mean())
    eer_before, eer_after = (
        measure(scores, clips.label, score_type="log_odds", warn=False)["eer"]
        for scores in (clips.before, clips.score)
    )
    return {
        "detector": clips.detector.iloc[0],
        "dataset": clips.dataset.iloc[0],
        "cue": CHANGES[change].cue,
        "change": change,
        "clips": len(clips),
        "real_shift": by_label.get(0),
        "fake_shift": by_label.get(1),
        "mean_move": move,
        "relative_move": move / spread if spread else None,
        "flipped": float(((clips.score >= threshold) != (clips.before >= threshold)).mean()),
        "eer_before": eer_before,
        "eer_after": eer_after,
        "taken": move > TAKEN_MOVE * spread,
    }
