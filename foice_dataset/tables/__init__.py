"""Anyone's table: its rows, what its columns hold, and joining its ids to another's."""

from .columns import Table, read_table
from .ids import match, refuse_duplicates, stem

__all__ = ["Table", "match", "read_table", "refuse_duplicates", "stem"]
