"""One plain answer for a recording, with its strength."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...scoring.recordings import RecordingResult
from ..inputs.speech import Span

SHORTEST_SPEECH_SECONDS = 0.5
# Distances from the threshold, in log-odds: odds of about 3 to 1, and of 20 to 1.
UNSURE_WITHIN, STRONG_FROM = 1.0, 3.0


class Headline(NamedTuple):
    kind: Literal["real", "fake", "partly fake", "unsure", "no speech", "too short"]
    title: str
    strength: str


def unjudgeable(seconds: float, speech: Sequence[Span]) -> Headline | None:
    """The reason not to ask a detector at all."""
    needed = (
        f"A verdict needs at least {SHORTEST_SPEECH_SECONDS:g} s of speech, and a few seconds are better."
    )
    spoken = sum(end - start for start, end in speech)
    if seconds < SHORTEST_SPEECH_SECONDS:
        return Headline("too short", "Too short", f"It lasts {seconds:.2f} s. {needed}")
    if not speech:
        return _NO_SPEECH
    if spoken < SHORTEST_SPEECH_SECONDS:
        return Headline("too short", "Too short", f"It holds {spoken:.2f} s of speech. {needed}")
    return None


def headline(result: RecordingResult) -> Headline:
    if result["score"] is None:
        return _NO_SPEECH
    margin = result["score"] - result["threshold"]
    peak = max(each["score"] for each in result["windows"] if each["score"] is not None)
    if margin >= UNSURE_WITHIN:
        return Headline("fake", "Sounds fake", _strength(margin, "above"))
    if peak - result["threshold"] >= UNSURE_WITHIN:
        spans = ", ".join(f"{start:.0f} to {end:.0f} s" for start, end in result["fake_spans"])
        strength = _strength(peak - result["threshold"], "above")
        return Headline("partly fake", "Parts sound fake", f"{strength} That is at its peak, within {spans}.")
    if margin <= -UNSURE_WITHIN:
        return Headline("real", "Sounds real", _strength(-margin, "below"))
    return Headline("unsure", "Unsure", "The score is too near the threshold to call it real or fake.")


def _strength(distance: float, side: str) -> str:
    word = "Strong" if distance >= STRONG_FROM else "Moderate"
    return f"{word} signal: the score is {distance:.1f} {side} the threshold."


_NO_SPEECH = Headline("no speech", "No speech", "No voice was found in it, so there is nothing to judge.")
