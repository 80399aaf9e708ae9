"""A run's tables: `table` has the type, `formats` writes it, and the others fill it."""
