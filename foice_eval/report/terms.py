"""The words of a result that a stranger would not know, each spelled out once."""

from collections.abc import Mapping
from typing import Any

from ..results.rows import plain_condition
from ..results.runs import RunData

EER = (
    "the equal error rate, at the threshold where as large a share of fakes is missed as of real clips is "
    "rejected. It measures separation: 0% is perfect and 50% is chance"
)
_CONDITIONS = {
    "clean": "the audio with nothing added",
    "noisy": "with noise added",
    "denoised": "with noise added, and then removed by a denoiser",
    "telephone": "through a narrowband telephone codec",
    "g722": "through a wideband telephone codec",
    "opus": "compressed with Opus, as in a voice message",
    "mp3": "compressed as MP3",
    "reverb": "in a simulated room",
    "packet_loss": "with some network packets lost",
}
_METHODS = {
    "base": "the detector as it was",
    "recalibrated": "the base with only its threshold moved, to suit real validation speech",
    "plain": "the base, fine-tuned on the target in the ordinary way",
    "retain": "the base, fine-tuned on the target while held close to what it did before",
    "expert": "the untouched base, joined with a probe for the target. A clip is fake if either says so",
    "probe": "a linear classifier on a frozen speech encoder",
}
_ROLES = {
    "target": "the generator that this study trained on",
    "seen": "a generator that the detector had also been trained on",
    "unseen": "a generator that it is not known to have been trained on",
}


def terms(run: RunData) -> dict[str, str]:
    """Only those that this run uses."""
    trainings = {row.get("training") for row in run.results}
    roles = {row.get("role") for row in run.results}
    return {
        "EER": EER,
        **_conditions(run),
        **{name: meaning for name, meaning in _METHODS.items() if name in trainings},
        **{name: meaning for name, meaning in _ROLES.items() if name in roles},
    }


def _conditions(run: RunData) -> dict[str, str]:
    """A score file's conditions are the user's own, whatever their names."""
    built = {each["name"]: each["conditions"] for each in run.provenance.get("datasets", [])}
    found = {}
    for row in run.pooled:
        name = plain_condition(row)
        settings = built.get(row["dataset"], {}).get(name)
        if settings is not None and (meaning := _condition(name, settings)):
            found[row["condition"]] = meaning + ("" if name == row["condition"] else f", in {row['dataset']}")
    return found


def _condition(name: str, settings: Mapping[str, Any]) -> str | None:
    steps = settings.get("steps") or [{"name": settings.get("kind", name), **settings}]
    if any("function" in step or step["name"] not in _CONDITIONS for step in steps):
        return None
    meaning = ", then ".join(_CONDITIONS[step["name"]] for step in steps)
    if "snr_db" not in settings:
        return meaning
    noise = "white noise" if settings.get("noise") == "white" else "recorded noise"
    return f"{meaning} ({noise}, at a signal-to-noise ratio of {settings['snr_db']:g} dB)"
