"""What audio is, once decoded."""

import numpy as np
from numpy.typing import NDArray

Waveform = NDArray[np.float32]

RATE = 16_000
