"""The three tabs, and the area in which each shows its result."""
