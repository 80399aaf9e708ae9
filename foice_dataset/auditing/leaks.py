"""Speakers and recordings that are where they must not be."""

from collections import defaultdict
from collections.abc import Iterator

from ..clips import REAL
from ..support.progress import examples
from .cues import Measured
from .findings import Finding


def speaker_leaks(clips: list[Measured]) -> Iterator[Finding]:
    splits = defaultdict(set)
    for clip in clips:
        splits[clip.speaker].add(clip.split)
    if shared := sorted(speaker for speaker, found in splits.items() if speaker and len(found) > 1):
        message = (
            f"{len(shared)} speaker(s) are in more than one split ({examples(shared)}), so a detector can "
            "score well by knowing the voice. Rebuild with --splits 0.6,0.2,0.2."
        )
        yield {"kind": "speaker_leak", "generator": None, "message": message, "between_splits": True}


def duplicates(clips: list[Measured]) -> Iterator[Finding]:
    copies = defaultdict(list)
    for clip in clips:
        if clip.audio_digest:
            copies[clip.audio_digest].append(clip)
    across_splits = [same for same in copies.values() if len({clip.split for clip in same}) > 1]
    across_classes = [same for same in copies.values() if len({clip.generator == REAL for clip in same}) > 1]
    for groups, problem in (
        (across_splits, "are in more than one split, so a detector is tested on what it was trained on"),
        (across_classes, "are labelled both real and fake, so no detector can get them right"),
    ):
        if groups:
            pairs = examples((" = ".join(clip.id for clip in same[:3]) for same in groups), 2)
            message = f"{len(groups)} recording(s) {problem} ({pairs}). Remove the copies and rebuild."
            leaks = groups is across_splits
            yield {"kind": "duplicate", "generator": None, "message": message, "between_splits": leaks}
