"""Each table is built once, as plain data, and then written for the terminal, the page or a file."""
