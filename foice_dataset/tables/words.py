"""What a cell looks like, and what a column's name says."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Literal

from foice_eer_metric.inputs import label_is_fake, word_is_fake

Class = Literal["real", "fake"]

# Header words for each role, the most telling first, without case, spaces or punctuation.
HEADERS = {
    role: words.split()
    for role, words in {
        "path": "filename file filepath path audiopath audiofilepath audiofile audio wav wavpath wavfile",
        "id": "id utteranceid uttid utterance utt clipid clip trialid trial fileid audioid name",
        "label": "label labels cmlabel class target groundtruth truth truelabel ytrue isfake reference",
        "score": "score scores cmscore logodds llr logit probability prob",
        "generator": "generator attack attackid attacklabel systemid modelname vocoder attacktype attackname",
        "speaker": "speaker speakerid spk spkid speakername",
        "split": "split partition",
        "text": "text transcript transcription sentence",
        "detector": "detector",
        "condition": "condition",
    }.items()
}
# In the form of `read_as`, so that `attack` finds the generator also in a table that has no header.
SYNONYMS = [{"columns": {role: word}} for role in ("generator", "speaker") for word in HEADERS[role]]
_HEADER_WORDS = frozenset(word for words in HEADERS.values() for word in words) | {"prediction"}
_TRUTH_WORDS = frozenset({"truth", "true", "actual", "expected", "gt", "gold", "references"})
_LABEL_WORDS = _TRUTH_WORDS | {"label", "labels", "class", "target", "key", "y"}
# Under a name such as `nll_real`, a high value need not stand for the class that it names.
_REVERSING_WORDS = frozenset({"anti", "neg", "negative", "nll", "loss", "distance", "dist"})
_ID_WORDS = frozenset({"id", "name", "file", "filename", "path", "key", "utt", "utterance", "sample"})
_OTHER_SCORES = frozenset({"mos", "utmos", "quality", "pesq", "stoi", "wer", "cer", "similarity", "asv"})
_OTHER_QUANTITY = re.compile(
    "duration|length|size|seconds|samplerate|bitrate|pitch|f0|energy|loudness|latency|elapsed|silence|volume"
    "|(time|tempo|rtf|_len|_kb|_mb)(?![a-z])"
)
_OTHER_NUMBERS = frozenset(
    "dur len secs sec ms timestamp date year start end offset bytes rate sr hz khz channel channels "  # noqa: SIM905
    "frames samples snr db rms age gender id idx index row number num no n count unnamed fold epoch step "
    "seed rank version speaker threshold loss eer accuracy correct error weight label target".split()
)

AUDIO_ENDING = re.compile(r"\.(wav|flac|mp3|ogg|oga|opus|m4a|mp4|webm|aac|aiff?|wma|amr|sph|gsm)$", re.I)
NUMBER = re.compile(r"[-+\u2212]?(?:\d+(?:[.,]\d*)?|[.,]\d+|nan|inf(?:inity)?)(?:e[-+]?\d+)?", re.I)
_SUMMARY = re.compile(
    r"((grand|sub|macro|weighted)[ _-]?)?"
    r"(totals?|sum|summary|mean|average|avg|median|overall|count|all|eer)\b(?![./_-]\w)",
    re.I,
)
# As Python, NumPy and torch print a list of one or two numbers.
_LISTED = re.compile(
    r"(?:tensor|array|np\.float\d+)?[\[(]+\s*([^\s,;\[\]()]+)(?:[\s,;]+([^\s,;\[\]()]+))?\s*[\])]+"
)


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def words_in(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", re.sub(r"bona.fide", "bonafide", spaced))


def class_in(name: str) -> Class | None:
    """The class that 1, or a high value, stands for under a name such as `p_bonafide` or `label (0=fake)`."""
    for left, right in re.findall(r"(\w+)\s*[=:]\s*(\w+)", name):
        digit, word = (left, right) if left.isdigit() else (right, left)
        if digit in ("0", "1") and is_class_word(word):
            return "fake" if word_is_fake(word) == (digit == "1") else "real"
    words = words_in(name)
    found = {word_is_fake(word.removeprefix("is")) for word in words} - {None}
    if len(found) != 1 or not _REVERSING_WORDS.isdisjoint(words):
        return None
    return "fake" if found.pop() != bool({"not", "non"} & set(words)) else "real"


def label_in_id(clip_id: str) -> bool | None:
    """Whether an id such as `deepfake/real/1.wav` says fake, by its last word for a class."""
    return next(map(word_is_fake, filter(is_class_word, reversed(words_in(clip_id)))), None)


def says_label(name: str) -> bool:
    words = words_in(name)
    is_question = class_in(name) is not None and (len(words) == 1 or "is" in words)
    return (is_question or not _LABEL_WORDS.isdisjoint(words)) and not says_score(name)


def says_truth(name: str) -> bool:
    return not _TRUTH_WORDS.isdisjoint(words_in(name))


def says_decision(name: str) -> bool:
    is_output = bool(re.search("pred|decision|verdict|output|hyp|detected|result", name.lower()))
    return is_output and not says_truth(name)


def may_be_decision(name: str) -> bool:
    """Whether a column of labels has a name, such as `is_fake`, that a detector gives its own answer too."""
    return class_in(name) is not None and _LABEL_WORDS.isdisjoint(words_in(name))


def says_score(name: str) -> bool:
    return bool(re.search("score|prob|logit|llr|odds|posterior|likelihood", name.lower()))


def says_id(name: str) -> bool:
    return not _ID_WORDS.isdisjoint(words_in(name))


def says_other_number(name: str) -> bool:
    """Whether a column of numbers says that it is no detector's score."""
    if not _OTHER_SCORES.isdisjoint(words_in(name)):
        return True
    if says_score(name):
        return False
    if _OTHER_QUANTITY.search(name.lower()):
        return True
    # A model's name has qualifiers, as in aasist_epoch10 and rawnet_no_aug. The ends of a name are its point.
    words = words_in(re.sub(r"_[a-z]+\d+|_\d+[a-z]+", "", name, flags=re.I))
    return not says_decision(name) and not _OTHER_NUMBERS.isdisjoint(words[:1] + words[-1:])


def listed_numbers(cell: str) -> list[str]:
    """The numbers in a cell such as `[-2.9, 0.1]`."""
    found = _LISTED.fullmatch(cell)
    items = [item for item in found.groups() if item] if found else []
    if len(items) == 1 and cell.startswith("("):  # a spreadsheet's way to write a negative number
        return []
    return items if all(map(NUMBER.fullmatch, items)) else []


def is_header_word(cell: str) -> bool:
    return plain(cell) in _HEADER_WORDS


def is_audio_name(cell: str) -> bool:
    return bool(AUDIO_ENDING.search(cell))


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.removesuffix("%").rstrip()) or listed_numbers(cell))


def as_number(cell: str) -> float:
    """NaN where the cell is not one number."""
    listed = listed_numbers(cell)
    try:
        return float((listed[0] if len(listed) == 1 else cell).replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return math.nan


def is_class_word(cell: str) -> bool:
    return word_is_fake(cell) is not None


def is_flag(cell: str) -> bool:
    return cell.lower() in ("0", "1", "0.0", "1.0", "0,0", "1,0", "true", "false", "yes", "no")


def is_summary_word(cell: str) -> bool:
    return bool(_SUMMARY.match(cell))


def is_missing(cell: str) -> bool:
    return plain(cell) in ("na", "nan", "none", "null")


def is_value(cell: str) -> bool:
    """Whether it is a score or a label, or stands where one is missing."""
    return is_number(cell) or label_is_fake(cell) is not None or is_missing(cell)


def mostly(column: Sequence[str], test: Callable[[str], object]) -> bool:
    """Half is enough to claim a column, so that one bad cell is later reported with its line."""
    sample = column[:: max(1, len(column) // 200)]
    return 2 * sum(1 for cell in sample if test(cell)) >= len(sample)


def holds_flags(column: Sequence[str]) -> bool:
    return all(is_flag(cell) for cell in column if cell)


def has_fractions(column: Sequence[str]) -> bool:
    return mostly(column, is_number) and any(map(re.compile(r"[.,]\d*[1-9]|e-|\[").search, column))
