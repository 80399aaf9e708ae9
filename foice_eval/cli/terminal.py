from ..report.terminal import say, show_json, show_table

__all__ = ["say", "show_json", "show_table"]
