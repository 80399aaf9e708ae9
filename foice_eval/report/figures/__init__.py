"""Charts, drawn once for the page and for files. Users' names in them are always plain text."""
