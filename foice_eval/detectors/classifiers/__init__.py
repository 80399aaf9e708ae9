"""Torch models with what scoring and training must know of them. Only `pretrained` imports `transformers`."""
