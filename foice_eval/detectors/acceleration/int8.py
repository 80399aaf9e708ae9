from .linear import Int8Linear as Int8Linear  # TEMPORARY
