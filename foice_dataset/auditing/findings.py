"""What an audit returns. It is stored in runs, so its sentences name no flag or keyword."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

FindingKind = Literal["duration", "silence", "loudness", "bandwidth", "speaker_leak", "duplicate"]
Comparison = Literal["all_real", "own_corpus"]
# "absent" means that the other corpora's real clips cause the difference, and not the generator.
InOwnCorpus = Literal["present", "absent", "unknown"]
CueEers = dict[str, dict[str, float]]  # by generator, the EER that each cue reaches alone


class Finding(TypedDict):
    """A shortcut or a leak."""

    kind: FindingKind
    generator: str | None  # None where it concerns them all
    message: str
    code: NotRequired[str]  # "shortcut", or the kind of leak
    data: NotRequired[dict[str, Any]]  # the `options` of `build` that fix it; a leak's `count`, `examples`
    between_splits: NotRequired[bool]  # of a leak
    # The rest are a shortcut's.
    eer: NotRequired[float]
    cue: NotRequired[str]
    median_fake: NotRequired[float]
    median_real: NotRequired[float]
    unit: NotRequired[str]
    remedy: NotRequired[str]
    comparison: NotRequired[Comparison]  # which real clips the generator was set against
    corpus: NotRequired[str]  # with "own_corpus"
    in_own_corpus: NotRequired[InOwnCorpus]  # with "all_real", where the dataset has corpora


class Audit(TypedDict):
    """What a dataset gives away."""

    findings: list[Finding]
    cue_eer: CueEers  # against all real clips
    condition: str  # the one that was measured
    cue_eer_by_corpus: NotRequired[dict[str, CueEers]]  # against each corpus's own real clips
