"""A run's tables: `table` has the type, `builders` and `paper` fill it, and `formats` writes it."""

from .builders import TABLES, build_table, frame

__all__ = ["TABLES", "build_table", "frame"]
