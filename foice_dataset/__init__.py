"""Audio to a dataset: clips, conditions, generators, the `datasets` builder and the audit."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so that `foice --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
