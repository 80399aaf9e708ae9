"""One run or several as tables, figures and score files for other programs."""
