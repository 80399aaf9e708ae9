"""From scores to figures, comparisons and stored runs. No torch, and no prose."""
