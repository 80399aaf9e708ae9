"""Figures and users' names as text, for reports and model cards."""

import re


def percent(rate: float | None, digits: int = 1, sign: str = "") -> str:
    return "n/a" if rate is None else f"{100 * rate:{sign}.{digits}f}"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
