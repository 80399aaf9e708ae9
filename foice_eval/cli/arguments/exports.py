"""The options of `export`."""

from pathlib import Path

from .common import Add

TABLES = [
    "results", "pooled", "wide", "paper", "leaderboard", "by", "cross", "cross-matrix", "cross-summary",
    "own-corpus", "operating-points", "shortcuts", "mistakes",
]  # fmt: skip


def add_export(add: Add) -> None:
    add("runs", nargs="+", type=Path, metavar="RUN", help="a folder from `foice evaluate` or `foice study`")
    add(
        "--table",
        type=str.lower,
        choices=TABLES,
        metavar="TABLE",
        help=f"one of {', '.join(TABLES)}; wide is detectors by datasets, paper is base beside fine-tuned",
    )
    add(
        "--format",
        type=str.lower,
        choices=["csv", "markdown", "latex", "pdf", "png", "asvspoof"],
        help="csv by default; pdf and png are the figures and asvspoof the scores, and these need --out",
    )
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="write every table, figure and score file there, or those chosen",
    )
