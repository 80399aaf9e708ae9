"""A run for people to read: tables, sentences, charts and the HTML page. Never loads a model."""
