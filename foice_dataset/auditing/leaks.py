"""Speakers in several splits, and clips that are copies of each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..clips import REAL
from ..support.privacy import shareable_path
from ..support.progress import examples
from .cues import Measured
from .findings import Finding

_DIVIDE = "Let the build assign the splits."
# For each code: whether it is between splits, and its sentences.
_LEAKS = {
    "speaker_leak": (
        True,
        "in more than one split ({}), so a detector can score well by knowing the voice.",
        _DIVIDE,
    ),
    "copies_between_splits": (
        True,
        "in more than one split ({}). Training and calibration leave out the earlier copies.",
        _DIVIDE,
    ),
    "copies_in_both_classes": (
        False,
        "labelled both real and fake ({}), so no detector can be right.",
        "Remove the wrong copies.",
    ),
    "copies_within_split": (
        False,
        "in one split more than once ({}), and every copy is counted.",
        "Remove the copies.",
    ),
}


def find_leaks(clips: Sequence[Measured], copies: Sequence[dict[str, str]]) -> Iterator[Finding]:
    """`copies` are the groups of identical clips, each as the split of every id."""
    splits, found = defaultdict(set), defaultdict(list)
    for clip in clips:
        splits[clip.speaker].add(clip.split)
    found["speaker_leak"] = sorted(speaker for speaker, held in splits.items() if speaker and len(held) > 1)
    real = {clip.id for clip in clips if clip.generator == REAL}
    for same in copies:
        places = {(split, name in real) for name, split in same.items()}
        holds = {
            "copies_between_splits": len({split for split, _ in places}) > 1,
            "copies_in_both_classes": len({is_real for _, is_real in places}) > 1,
            "copies_within_split": len(places) < len(same),
        }
        for code in filter(holds.get, holds):
            found[code].append(" = ".join(map(shareable_path, list(same)[:3])))
    return (_finding(code, found[code]) for code in _LEAKS if found[code])


def _finding(code: str, cases: list[str]) -> Finding:
    between_splits, problem, remedy = _LEAKS[code]
    noun = "speaker" if code == "speaker_leak" else "recording"
    subject = f"1 {noun} is" if len(cases) == 1 else f"{len(cases):,} {noun}s are"
    options = {"splits": [0.6, 0.2, 0.2]} if between_splits else {}
    return Finding(
        kind="speaker_leak" if code == "speaker_leak" else "duplicate",
        generator=None,
        message=f"{subject} {problem.format(examples(cases, 2))} {remedy}",
        code=code,
        data={"count": len(cases), "examples": cases[:3], "options": options},
        between_splits=between_splits,
    )
