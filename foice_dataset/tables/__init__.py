"""Anyone's table: its rows, what its columns hold, and joining its ids to another's."""

from .ids import fitting_ids, match, refuse_duplicates, stem
from .labels import LabelValues
from .reading import as_table, chosen_columns, read_table
from .roles import Columns, Need
from .table import RUN_LAYOUT, ReadAs, Table, describe
from .words import AUDIO_ENDING, SYNONYMS, label_in_id, may_be_decision

__all__ = [
    "AUDIO_ENDING",
    "RUN_LAYOUT",
    "SYNONYMS",
    "Columns",
    "LabelValues",
    "Need",
    "ReadAs",
    "Table",
    "as_table",
    "chosen_columns",
    "describe",
    "fitting_ids",
    "label_in_id",
    "match",
    "may_be_decision",
    "read_table",
    "refuse_duplicates",
    "stem",
]
