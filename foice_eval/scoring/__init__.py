"""Running a detector over a dataset or a recording."""
