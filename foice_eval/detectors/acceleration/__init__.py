"""The same logits sooner: a core for each clip, and layers swapped for ones that serve inference only."""
