"""Whatever callers hold as predictions and references, as checked NumPy arrays."""

import math
import re
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from .problems import InputError
from .records import Scale

Scores = NDArray[np.float64]
Labels = NDArray[np.bool_]
Codes = NDArray[np.intp]

REAL_WORDS = frozenset({"real", "bonafide", "genuine", "human", "authentic"})
FAKE_WORDS = frozenset({"fake", "spoof", "spoofed", "deepfake", "synthetic"})
EVEN_ODDS: dict[Scale, float] = {
    "probability": 0.5,
    "log_probability": math.log(0.5),
    "log_odds": 0.0,
    "percent": 50.0,
}
RANGES: dict[Scale, tuple[float, float, str]] = {
    "probability": (0, 1, "a probability lies within [0, 1]"),
    "log_probability": (-math.inf, 0, "a log-probability is at most 0"),
    "percent": (0, 100, "a percentage lies within [0, 100]"),
}
NO_SPEAKER = -1
_MISSING_NAMES = ("", "None", "nan", "<NA>")  # as text
_LABEL_NUMBERS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}


def word_is_fake(word: str) -> bool | None:
    """Read a label word in any case or punctuation; None when it is not one."""
    letters = re.sub(r"[\s_.-]", "", word.lower())
    return True if letters in FAKE_WORDS else False if letters in REAL_WORDS else None


def label_is_fake(label: object) -> bool | None:
    """Read a label given as a word, a boolean, 0 or 1; None when it is none of those."""
    text = (label.decode() if isinstance(label, bytes) else str(label)).strip().lower()
    return _LABEL_NUMBERS.get(text, word_is_fake(text))


def as_labels(references: Any) -> Labels:
    """True for each fake."""
    values = _as_array(references, "references")
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"references have shape {values.shape}; expected one label for each clip.")
    if values.dtype.kind in "biuf":
        fake = values == 1
        known = fake | (values == 0)
    else:
        words, positions = np.unique(values.astype(str), return_inverse=True)
        meanings = [label_is_fake(word) for word in words]
        fake = np.array([meaning is True for meaning in meanings], bool)[positions]
        known = np.array([meaning is not None for meaning in meanings], bool)[positions]
    if not known.all():
        row = int(known.argmin())
        raise InputError(
            f"references[{row}] is {values.tolist()[row]!r}; expected 0 or 1 (1 is fake), a boolean, "
            "or a word such as real, bonafide, fake or spoof."
        )
    return fake


def as_predictions(predictions: Any) -> Scores:
    """Finite float64 values of shape (N,) or (N, 2)."""
    values = _as_array(predictions, "predictions")
    try:
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        row = next(row for row, value in enumerate(values) if not _is_numeric(value))
        raise InputError(f"predictions[{row}] is {values.tolist()[row]!r}; expected a number.") from None
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim == 0 or values.shape[1:] not in ((), (2,)):
        raise InputError(f"predictions have shape {values.shape}; expected (N,) scores or (N, 2) logits.")
    if not np.isfinite(values).all():
        row = int(np.argwhere(~np.isfinite(values))[0, 0])
        raise InputError(f"predictions[{row}] is {values[row]}; a score must be finite, not NaN or infinite.")
    return values


def as_trials(predictions: Any, references: Any) -> tuple[Scores, Labels]:
    values, fake = as_predictions(predictions), as_labels(references)
    if len(values) != len(fake):
        raise InputError(
            f"Found {len(values)} predictions and {len(fake)} references; "
            f"row {min(len(values), len(fake))} is the first without a partner."
        )
    return values, fake


def as_scores(values: Scores, score_type: Scale | None = None, fake_index: int = 1) -> tuple[Scores, Scale]:
    """One score for each clip, and the scale that the scores are on."""
    if score_type not in (None, *get_args(Scale)):
        raise InputError(f"score_type is {score_type!r}; expected one of {', '.join(EVEN_ODDS)}.")
    if fake_index not in (0, 1):
        raise InputError(f"fake_index is {fake_index!r}; expected 0 or 1.")
    if not len(values):
        raise InputError("There are no predictions; expected at least one.")
    if score_type in RANGES:
        low, high, rule = RANGES[score_type]
        if len(outside := np.argwhere((values < low) | (values > high))):
            raise InputError(f"predictions[{outside[0, 0]}] is {values[outside[0, 0]]}; {rule}.")
    scale = score_type or _guess_scale(values)
    if values.ndim == 1:
        return values, scale
    if scale in ("probability", "percent"):
        return values[:, fake_index], scale
    log_odds = values[:, fake_index] - values[:, 1 - fake_index]
    # From both columns, because the fake one alone rounds to 0 for every confident clip.
    return -np.logaddexp(0, -log_odds) if scale == "log_probability" else log_odds, scale


def _guess_scale(values: Scores) -> Scale:
    lowest, highest = values.min(), values.max()
    if values.ndim == 2:
        # Two columns are logits, unless each row is plainly a softmax output.
        totals = values.sum(axis=1)
        if lowest >= 0 and highest <= 1 and np.allclose(totals, 1, atol=1e-2):
            return "probability"
        return "percent" if lowest >= 0 and np.allclose(totals, 100, atol=1) else "log_odds"
    if lowest >= 0 and highest <= 1:
        return "probability"
    # Scores of one sign may as well be log-probabilities, percentages or distances.
    return "log_odds" if lowest < 0 < highest else "unknown"


def as_speakers(speakers: Any, n_clips: int) -> Codes:
    """A number for each clip's speaker, in the order of the names.

    An empty or missing name, or a negative number as pandas uses, gives `NO_SPEAKER`.
    """
    if speakers is None:
        return np.full(n_clips, NO_SPEAKER, np.intp)
    names = _as_array(speakers, "speakers")
    if names.shape != (n_clips,):
        raise InputError(f"Found {names.size} speakers for {n_clips} clips; expected one each.")
    is_number = names.dtype.kind in "biuf"
    distinct, positions = np.unique(names if is_number else names.astype(str), return_inverse=True)
    is_known = distinct >= 0 if is_number else ~np.isin(np.strings.strip(distinct), _MISSING_NAMES)
    return np.where(is_known, is_known.cumsum() - 1, NO_SPEAKER)[positions]


def _as_array(values: Any, name: str) -> NDArray[Any]:
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [_as_array(value, name) for value in values]
    if hasattr(values, "detach"):
        # A torch tensor may need gradients, sit on a GPU, or be bfloat16, which NumPy lacks.
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    try:
        return np.asarray(values)
    except ValueError:
        row = next(row for row, value in enumerate(values) if np.shape(value) != np.shape(values[0]))
        raise InputError(f"{name}[{row}] has another shape than {name}[0]; rows must be alike.") from None


def _is_numeric(value: Any) -> bool:
    try:
        np.asarray(value).astype(np.float64)
    except (TypeError, ValueError):
        return False
    return True
