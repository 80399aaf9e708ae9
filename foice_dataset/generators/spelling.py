"""English text as it is read aloud, for a voice that knows letters and no digits."""

import re

from num2words import num2words

_NUMBER = re.compile(
    r"(?P<minus>(?<!\S)[-\u2212])?(?P<currency>[$£€])?"
    r"(?P<whole>\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.(?P<fraction>\d+))?"
    r"(?P<ending> ?%|(?:st|nd|rd|th|['\u2019]?s)\b| (?:thousand|[mb]illion|trillion)\b)?",
    re.IGNORECASE,
)
_TIME = re.compile(r"\b(\d\d?):(\d\d)\b")
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_YEARS = range(1100, 2100)
_MOST_DIGITS = 9  # with more and no commas, it is a code or a telephone number


def spelled_out(text: str) -> str:
    """The text with its numbers in words, and plain quotes."""
    spoken = _NUMBER.sub(_in_its_place, _TIME.sub(_time, text))
    return spoken.translate(_PLAIN_QUOTES)


def _time(found: re.Match[str]) -> str:
    hour, minute = map(int, found.groups())
    if minute == 0:
        return f"{hour} o'clock"
    return f"{hour} oh {minute}" if minute < 10 else f"{hour} {minute}"


def _in_its_place(found: re.Match[str]) -> str:
    """Apart from any letter that it touches, as in MP3."""
    before, after = found.string[: found.start()][-1:], found.string[found.end() :][:1]
    words = f"minus {_quantity(found)}" if found["minus"] else _quantity(found)
    return f"{' ' if before.isalnum() else ''}{words}{' ' if after.isalnum() else ''}"


def _quantity(found: re.Match[str]) -> str:
    whole, fraction = found["whole"] or "0", found["fraction"]
    ending = (found["ending"] or "").strip().lower()
    if ending in ("st", "nd", "rd", "th") and not fraction:
        return _words(whole, "ordinal")
    is_bare = ending[-1:] in ("", "s") and not (found["minus"] or found["currency"] or fraction)
    is_year = is_bare and len(whole) == 4 and int(whole) in _YEARS
    words = _words(whole, "year" if is_year else "cardinal")
    if fraction:
        words += f" point {_digits(fraction)}"
    if ending.endswith("s"):
        return f"{re.sub('y$', 'ie', words)}s"
    if ending:
        words += " percent" if ending == "%" else f" {ending}"
    if currency := _CURRENCIES.get(found["currency"]):
        words += f" {currency}" if words == "one" else f" {currency}s"
    return words


def _words(whole: str, kind: str) -> str:
    if whole.isdigit() and (len(whole) > _MOST_DIGITS or whole.startswith("0")):
        return _digits(whole)
    return num2words(int(whole.replace(",", "")), to=kind).replace(",", "")


def _digits(digits: str) -> str:
    return " ".join(num2words(int(digit)) for digit in digits)
