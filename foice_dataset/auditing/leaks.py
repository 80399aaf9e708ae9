"""Speakers in several splits, and clips that are copies of each other."""

from collections import defaultdict
from collections.abc import Iterator

from ..storage import BuiltDataset
from ..support.privacy import shareable_path
from ..support.progress import examples
from .findings import Finding

_BETWEEN_SPLITS = ("speaker_leak", "copies_between_splits")
_DIVIDE = "Let the build assign the splits."
_SENTENCES = {
    "speaker_leak": "in more than one split ({}), so a detector can score well by knowing the voice. "
    + _DIVIDE,
    "copies_between_splits": "in more than one split ({}). "
    f"Training and calibration leave out the earlier copies. {_DIVIDE}",
    "copies_in_both_classes": "labelled both real and fake ({}), so no detector can be right. "
    "Remove the wrong copies.",
    "copies_within_split": "in one split more than once ({}), and every copy is counted. Remove the copies.",
}


def find_leaks(dataset: BuiltDataset) -> Iterator[Finding]:
    clips = dataset.describe(dataset.select(None, dataset.plainest_condition))
    splits = clips[clips.speaker != ""].groupby("speaker").split.nunique()
    found = defaultdict(list, speaker_leak=splits.index[splits > 1].tolist())
    real = set(clips.id[clips.label == 0])
    for same in dataset.identical_audio:
        places = {(split, name in real) for name, split in same.items()}
        holds = {
            "copies_between_splits": len({split for split, _ in places}) > 1,
            "copies_in_both_classes": len({is_real for _, is_real in places}) > 1,
            "copies_within_split": len(places) < len(same),
        }
        for code in filter(holds.get, holds):
            found[code].append(" = ".join(map(shareable_path, list(same)[:3])))
    return (_finding(code, found[code]) for code in _SENTENCES if found[code])


def _finding(code: str, cases: list[str]) -> Finding:
    noun = "speaker" if code == "speaker_leak" else "recording"
    subject = f"1 {noun} is" if len(cases) == 1 else f"{len(cases):,} {noun}s are"
    options = {"splits": [0.6, 0.2, 0.2]} if code in _BETWEEN_SPLITS else {}
    return Finding(
        kind="speaker_leak" if code == "speaker_leak" else "duplicate",
        generator=None,
        message=f"{subject} {_SENTENCES[code].format(examples(cases, 2))}",
        code=code,
        data={"count": len(cases), "examples": cases[:3], "options": options},
        between_splits=code in _BETWEEN_SPLITS,
    )
